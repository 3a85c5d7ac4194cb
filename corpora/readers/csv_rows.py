"""Streaming the rows of a table, as people and spreadsheets save one."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any, TextIO

from ..errors import DataError
from .json_rows import Record
from .rows import field_name

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_COLUMNS = (
    "text",
    "head",
    "tail",
    "relation",
    "head_start",
    "head_end",
    "tail_start",
    "tail_end",
    "head_type",
    "tail_type",
)
_OFFSETS = re.compile(r"\s*[\[(]\s*(\d{1,9})\s*,\s*(\d{1,9})\s*[\])]\s*")


def read_csv(file: TextIO) -> Iterator[Record]:
    """The rows under the header. Cells stay strings, so ``NA`` and ``007`` are what they say."""
    header_line, names, separator, padded = _find_header(file)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=padded, strict=True)
    while True:
        place = f"line {header_line + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise DataError(
                f"{file.name}, {place}: a quote is not closed, or a cell is too long ({error}); "
                'inside a quoted cell, write " as ""'
            ) from None
        if cells is None:
            return
        # Tables that were joined end to end repeat their header.
        if not any(map(str.strip, cells)) or _names(cells) == names:
            continue
        if any(map(str.strip, cells[len(names) :])):
            raise DataError(
                f"{file.name}, {place}: the row has {len(cells)} cells and the header "
                f"{len(names)}; put quotes around a cell that contains {separator!r}"
            )
        row: dict[str, Any] = {
            name: cell for name, cell in itertools.zip_longest(names, cells, fillvalue="") if name
        }
        for role in ("head", "tail"):
            match = _OFFSETS.fullmatch(row.get(role, ""))
            if match and match[0].strip() not in row["text"]:
                row[role] = [int(match[1]), int(match[2])]
        yield Record(place, row)


def _find_header(file: TextIO) -> tuple[int, list[str], str, bool]:
    """Read through the header: its line, its names, the separator, and whether spaces follow it.

    The header is known by its names. That settles the separator without guessing, and passes
    over titles and ``sep=`` lines.
    """
    nearest: list[str] = []
    opening = ""
    for number, line in enumerate(itertools.islice(file, _HEADER_WITHIN_LINES), 1):
        opening = opening or line.strip()[:40]
        for separator in _SEPARATORS:
            try:
                names = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            except csv.Error:
                continue
            if not _missing(names):
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise DataError(
                        f"{file.name}, line {number}: two columns are named {twice[0]!r}"
                    )
                return number, names, separator, f"{separator} " in line
            if len(_missing(names)) < len(_missing(nearest)):
                nearest = names
    if nearest:
        raise DataError(
            f"{file.name}: the header has no column {' or '.join(map(repr, _missing(nearest)))}; "
            f"its columns are {', '.join(nearest):.200}"
        )
    raise DataError(
        f"{file.name} begins with {opening!r}, as no JSON or SemEval file does, and no CSV header "
        "names the columns text, head and tail (separated by commas, semicolons, tabs or bars)"
    )


def _names(cells: list[str]) -> list[str]:
    names = [cell.lstrip("\ufeff").strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return [field_name(name) if field_name(name) in _COLUMNS else name for name in names]


def _missing(names: list[str]) -> list[str]:
    missing = [] if "text" in names else ["text"]
    return missing + [role for role in ("head", "tail") if not {role, f"{role}_start"} & set(names)]
