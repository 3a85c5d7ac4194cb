"""Triples as flat records, written so that they can be corrected and read back."""

import csv
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from ..errors import DataError
from .document import Document
from .pairs import Pair, pair_fields

_COLUMNS = (
    "document",
    "text",
    "sentence_start",
    *(role + part for role in ("head", "tail") for part in ("", "_start", "_end", "_type", "_id")),
    "relation",
    "score",
)
_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
# What a spreadsheet would run or convert: a formula, an error, a truth value, a number or a date.
_NOT_KEPT = re.compile(
    rf"\s*+(?:[-=+@#'＝＋－＠]|(?:true|false)\s*$|(?=.*\d)(?:[\W\d]|{_MONTHS}|[ap]m|[etz])++$)",
    re.IGNORECASE | re.DOTALL,
)


def triple(
    pair: Pair, document: Document, relation: str | None, score: float | None
) -> dict[str, Any]:
    """One flat record. Its ``text`` is the sentence, and its offsets are the document's."""
    fields = pair_fields(document, pair.example.text, pair.sentence[0], pair.head, pair.tail)
    return fields | {"relation": relation, "score": score}


def write_triples(records: Iterable[Mapping[str, Any]], file: TextIO, format: str = "jsonl") -> int:
    """Write each record as it comes, as ``"jsonl"`` or ``"csv"``, and return how many there were.

    ``file`` should be UTF-8, opened with ``newline=""``. In CSV, an apostrophe goes before each
    cell that a spreadsheet would not keep as text. Reading the file takes it off again.
    """
    if format not in ("jsonl", "csv"):
        raise DataError(f"triples are written as jsonl or csv, not {format!r}")
    table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    if format == "csv":
        # Without the byte-order mark, Excel reads UTF-8 as the local code page.
        file.write("\ufeff" + ",".join(_COLUMNS) + "\n")
    count = 0
    for record in records:
        if format == "csv":
            table.writerow(_guarded(record.get(column)) for column in _COLUMNS)
        else:
            file.write(json.dumps(record, ensure_ascii=False) + "\n")
        file.flush()
        count += 1
    return count


def unguarded(cell: str) -> str:
    """A cell of a table of triples, without the apostrophe that kept it text."""
    return cell[1:] if cell.startswith("'") and _NOT_KEPT.match(cell, 1) else cell


def _guarded(value: object) -> object:
    # A spreadsheet rounds a long number, which an id can be.
    if isinstance(value, int) and abs(value) >= 10**11:
        value = str(value)
    return f"'{value}" if isinstance(value, str) and _NOT_KEPT.match(value) else value
