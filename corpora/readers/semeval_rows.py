"""Streaming the rows of SemEval-2010 Task 8 (Hendrickx et al., 2010)."""

import re
from collections.abc import Iterator
from typing import TextIO

from ..errors import DataError
from .json_rows import Record

# Not read as CSV, because quotes inside a sentence are not escaped.
_SENTENCE = re.compile(r'(\d+)\s+"(.*)"')


def is_semeval(start: str) -> bool:
    """Whether a file that begins with ``start`` opens with a numbered, tagged sentence."""
    return re.match(r'\s*\d+[ \t]+"[^\r\n]*<e[12]>', start) is not None


def read_semeval(file: TextIO) -> Iterator[Record]:
    """A numbered sentence, then its relation and a comment, both of which the test file lacks."""
    place, row = "", {}
    for number, line in enumerate(map(str.strip, file), 1):
        if not line or line.startswith("Comment"):
            continue
        if sentence := _SENTENCE.fullmatch(line):
            if row:
                yield Record(place, row)
            place, row = f"line {number}", {"id": sentence[1], "text": sentence[2]}
        elif row and "relation" not in row and not re.match(r"\d+\s|.*</?e[12]>", line):
            row["relation"] = line
        else:
            raise DataError(
                f"{file.name}, line {number}: expected a number and a sentence in quotes, "
                f"not {line[:60]!r}"
            )
    if row:
        yield Record(place, row)
