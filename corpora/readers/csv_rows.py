"""Streaming the rows of a table in text, as people and spreadsheets save one."""

import contextlib
import csv
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from ..columns import ADVICE, ROLES, Columns
from ..errors import DataError
from ..example import BadRow
from .opening import MAX_LINE_CHARACTERS, Text
from .records import Record, Records
from .tables import Header, find_header

_SEPARATORS = ",;\t|"
_MAX_HEADER_CHARACTERS = 50_000
_QUOTES = 'inside a quoted cell, write " as ""'


def read_csv(text: Text, columns: Columns, pairs: bool) -> Records:
    """The rows under the header. A damaged row costs only itself."""
    lines = _Lines(text.lines())
    opening = text.opening(1).strip()[:40]
    found = find_header(map(_splits, _bounded(lines, text)), text.name, columns, pairs)
    if found is None:
        raise DataError(
            f"{text.name} begins with {opening!r}, as no JSON or SemEval file does, and no CSV "
            f"header names the columns {'text, head and tail' if pairs else 'text'} (separated by "
            f"commas, semicolons, tabs or bars). {ADVICE}"
        )
    above, way, header = found
    table = _Table(header, _SEPARATORS[way], f"{_SEPARATORS[way]} " in lines.taken[above])
    lines.keep(above + 1)
    number = above + 2
    while True:
        lines.taken.clear()
        origin, row = f"{text.name}, line {number}", None
        try:
            if (cells := table.next_cells(lines)) is None:
                return
            if fault := text.fault(line := "".join(lines.taken)):
                raise _RowError(fault)
            if (row := header.row(cells)) is not None:
                table.check(cells, line)
                yield Record(origin, row)
        except _RowError as error:
            yield BadRow(row or {}, f"{origin}: {error}")
        number += len(lines.taken)


class _Lines:
    """Lines that can be put back, when a stray quote has taken other rows for its cell."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines, self._back, self.taken = lines, deque[str](), list[str]()

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        self.taken.append(self._back.popleft() if self._back else next(self._lines))
        return self.taken[-1]

    def keep(self, count: int) -> None:
        self._back.extendleft(reversed(self.taken[count:]))
        del self.taken[count:]


class _RowError(ValueError):
    """The fault of one row, where a DataError from the lines is the whole file's."""


@dataclass(frozen=True)
class _Table:
    header: Header
    separator: str
    padded: bool

    def next_cells(self, lines: _Lines) -> list[str] | None:
        """The next row's cells, which may run over several lines. An overlong line has none."""
        if (first := next(lines, None)) is None:
            return None
        if len(first) > MAX_LINE_CHARACTERS:
            return []
        split, last = self._split(first), max(self.header.index.values())
        # Most programs write tabs with no quoting, so a quote that makes no cell is only text.
        if self.separator == "\t" and '"' in first and len(split) > last:
            with contextlib.suppress(csv.Error):
                if len(cells := self._parse(iter([first]))) > last:
                    return cells
            if not split[-1].startswith('"') or split[-1].count('"') % 2 == 0:
                return split
        lines.keep(0)
        try:
            cells = self._parse(lines)
        except csv.Error as error:
            lines.keep(1)
            cause = f"a quote is not closed, or a cell is too long ({error})"
            raise _RowError(f"{cause}; {_QUOTES}") from None
        if len(lines.taken) > 1:
            # A row whose first cell has several lines looks whole in its last line, and one whose
            # last cell has them looks whole in its first.
            broken = [at for at, cell in enumerate(cells) if "\n" in cell or "\r" in cell]
            begin = broken[0] >= min(last, len(cells) - 1)
            suspects = lines.taken[begin : -1 if broken[-1] == 0 else None]
            if any(self._is_row(self._split(line)) for line in suspects):
                lines.keep(1)
                raise _RowError(f"a quote is not closed before the next row; {_QUOTES}")
        return cells

    def check(self, cells: list[str], line: str) -> None:
        """Refuse a row in which an unquoted separator has moved cells into the wrong columns."""
        names, index = self.header.names, self.header.index
        advice = f"put quotes around a cell that contains {self.separator!r}"
        if any(map(str.strip, cells[len(names) :])):
            raise _RowError(f"the row has {len(cells)} cells and the header {len(names)}; {advice}")
        # Where the last columns are empty the count is right, and only the content shows it.
        text = "".join(cells[index["text"] :][:1])
        mentions = [index[role] for role in ROLES if role in index]
        for at in (*mentions, index.get("relation", len(cells))):
            if at + 1 >= len(cells) or not cells[at + 1].strip() or f'"{cells[at]}"' in line:
                continue
            joined = cells[at].strip() + self.separator + " " * self.padded + cells[at + 1].rstrip()
            if at in mentions:
                moved = at + 1 not in (*mentions, index["text"]) and any(cells[at + 2 :])
                torn = moved and joined in text
            else:
                torn = cells[at].count("(") > cells[at].count(")") and ")" in cells[at + 1]
            if torn:
                raise _RowError(
                    f"{joined[:80]!r} seems to be one cell that is read as two; {advice}"
                )

    def _parse(self, lines: Iterator[str]) -> list[str]:
        return next(
            csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded, strict=True)
        )

    def _split(self, line: str) -> list[str]:
        return line.rstrip("\r\n").split(self.separator)

    def _is_row(self, cells: list[str]) -> bool:
        """Whether these cells make a row, and are not just a text with separators in it."""
        index = self.header.index
        if len(cells) <= max(index.values()) or len(index) == 1:
            return False
        names = [cells[index[role]].strip() for role in ROLES if role in index]
        text = cells[index["text"]]
        if not names:
            return self.separator == "\t" and len(cells) == len(self.header.names)
        return all(name and name in text for name in names)


def _bounded(lines: Iterator[str], text: Text) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if fault := text.fault(line):
            raise DataError(f"{text.name}, line {number}: {fault}")
        yield line[:_MAX_HEADER_CHARACTERS]


def _splits(line: str) -> list[list[str]]:
    return [next(csv.reader([line], delimiter=s, skipinitialspace=True)) for s in _SEPARATORS]
