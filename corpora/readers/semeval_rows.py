"""Streaming the rows of SemEval-2010 Task 8 (Hendrickx et al., 2010)."""

import re

from ..example import BadRow
from .opening import Text
from .records import Record, Records

# Not read as CSV, because quotes inside a sentence are not escaped.
_SENTENCE = re.compile(r'(\d+)\s+"(.*)"')


def is_semeval(start: str) -> bool:
    """Whether a file that begins with ``start`` opens with a numbered, tagged sentence."""
    return re.match(r'\s*\d+[ \t]+"[^\r\n]*<e[12]>', start) is not None


def read_semeval(text: Text) -> Records:
    """A numbered sentence, then its relation and a comment, both of which the test file lacks."""
    origin, row, after_bad = "", {}, False
    for number, line in enumerate(map(str.strip, text.lines()), 1):
        if not line or line.startswith("Comment"):
            continue
        fault = text.fault(line)
        is_label = not re.match(r"\d+\s|.*</?e[12]>", line)
        if is_label and (row or after_bad):
            if row and fault:
                yield BadRow(row, f"{text.name}, line {number}: {fault}")
            elif row:
                yield Record(origin, row | {"relation": line})
            row, after_bad = {}, False
            continue
        if row:
            yield Record(origin, row)
        origin, sentence = f"{text.name}, line {number}", not fault and _SENTENCE.fullmatch(line)
        row, after_bad = {"id": sentence[1], "text": sentence[2]} if sentence else {}, not sentence
        if after_bad:
            expected = f"expected a number and a sentence in quotes, not {line[:60]!r}"
            yield BadRow({}, f"{origin}: {fault or expected}")
    if row:
        yield Record(origin, row)
