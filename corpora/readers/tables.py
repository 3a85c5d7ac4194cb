"""A table's header, and its cells as rows, whether they come from CSV or from a workbook."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..columns import ADVICE, FIELDS, ROLES, Columns, absent_columns, field_keys, field_name
from ..documents.triples import unguarded
from ..errors import DataError
from ..values import OFFSETS
from .layouts import is_marked

_HEADER_WITHIN_LINES = 50
_WORDS = re.compile(r"[\w -]{0,30}")


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and the index of each of our fields among them."""

    names: list[str]
    index: Mapping[str, int]

    def row(self, cells: Sequence[str]) -> dict[str, Any] | None:
        """The cells by name, as strings, so that ``NA`` and ``007`` are what they say.

        None for an empty row, and for the header again, as tables joined end to end have it.
        """
        if not any(map(str.strip, cells)) or (
            _name(cells[0]) == self.names[0] and _names(cells) == self.names
        ):
            return None
        values: list[Any] = [*cells, *[""] * (len(self.names) - len(cells))]
        if "sentence_start" in self.index:
            values = list(map(unguarded, values))
        for at in (self.index[role] for role in ROLES if role in self.index):
            match = OFFSETS.fullmatch(values[at])
            if match and match[0].strip() not in values[self.index["text"]]:
                values[at] = [int(match[1]), int(match[2])]
        return {name: value for name, value in zip(self.names, values, strict=False) if name}


def find_header(
    lines: Iterable[Sequence[Sequence[str]]], name: str, columns: Columns, pairs: bool
) -> tuple[int, int, Header] | None:
    """The header's line from 0, which way of splitting that line shows it, and the header.

    ``lines`` has each line's cells, split in each possible way. The header is known by its names,
    which settles the separator without guessing, and passes over titles and ``sep=`` lines. With
    ``pairs`` it must name the mentions, unless the first row has tags around them.
    None means that no line is anything like a header.
    """
    nearest: tuple[list[str], list[str]] = ["text", *ROLES][: 3 if pairs else 1], []
    text_only = None
    for number, ways in enumerate(itertools.islice(lines, _HEADER_WITHIN_LINES)):
        if text_only and any(is_marked(cell) for cells in ways for cell in cells):
            return text_only
        for way, cells in sorted(enumerate(ways), key=lambda item: -len(item[1])):
            names = _names(cells)
            keys = field_keys(tuple(names), columns)
            absent = absent_columns(keys, columns) or ([] if "text" in keys else ["text"])
            unplaced = [
                role
                for role in ROLES
                if pairs and not {role, f"{role}_start", f"{role}_span"} & keys.keys()
            ]
            if not absent:
                if twice := [cell for cell in names if cell and names.count(cell) > 1]:
                    raise DataError(
                        f"{name}, line {number + 1}: two columns are named {twice[0]!r}"
                    )
                index = {field: names.index(keys[field]) for field in FIELDS if field in keys}
                if not unplaced:
                    return number, way, Header(names, index)
                if not text_only or text_only[0] < number:
                    text_only = number, way, Header(names, index)
            missing = absent + unplaced
            # A first line of short words is a header too, in names that we do not know.
            foreign = not number and len(names) > 2 and all(map(_WORDS.fullmatch, names))
            if len(missing) < len(nearest[0]) or (foreign and not nearest[1]):
                nearest = missing, names
    if not nearest[1]:
        return None
    raise DataError(
        f"{name}: the header has no column {' or '.join(map(repr, nearest[0]))}; "
        f"its columns are {', '.join(nearest[1]):.200}. {ADVICE}"
    )


def _names(cells: Sequence[str]) -> list[str]:
    names = list(map(_name, cells))
    while names and not names[-1]:
        names.pop()
    return names


def _name(cell: str) -> str:
    name = cell.lstrip("\ufeff").strip()
    # Fields are short, and the cache of names should not hold on to whole texts.
    ours = len(name) < 30 and field_name(name) in FIELDS and field_name(name) != "id"
    return field_name(name) if ours else name
