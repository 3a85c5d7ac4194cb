"""Streaming the rows of JSON Lines and of JSON documents."""

import ast
import contextlib
import itertools
import json
import re
import string
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import ijson

from ..columns import TEXT_NAMES, Columns, field_name
from ..errors import DataError
from ..example import MAX_TEXT_CHARACTERS, BadRow
from .opening import MAX_LINE_CHARACTERS, Text
from .records import Record, Records

# Enough to hold a first row with the longest text, even if every character is escaped.
_START_CHARACTERS = 2**21
# Parsing a Python literal takes over a hundred times its size.
_MAX_LITERAL_CHARACTERS = 3 * MAX_TEXT_CHARACTERS
_ARRAY = re.compile(r"\s*\[\s*[{\]]")
_OBJECT = re.compile(r"""\s*\{\s*["'}]""")
_OPEN_LINE = re.compile(r'\s*\{(?:[^\r\n]*[\[{,])?[ \t]*[\r\n]\s*["{\[\]]')
_ROW_KEYS = (*TEXT_NAMES, "token", "tokens", "sentences", "data")
_SPLITS = {"train", "training", "dev", "val", "valid", "validation", "test"}
_WRAPPERS = _SPLITS | {"data", "rows", "examples", "items", "records", "sentences", "results"}
# ijson lets Python's own errors through when a number is too large to convert.
_PARSE_ERRORS = (ijson.JSONError, ArithmeticError, ValueError)


def json_container(text: Text, columns: Columns) -> str | None:
    """``"jsonl"``, ``"json"`` or None, from as little of ``text`` as will tell."""
    start = text.opening(1).strip()
    if start in ("[", "{"):
        start = text.opening(2)
    if _ARRAY.match(start):
        return "json"
    if not _OBJECT.match(start):
        return None
    if not start.endswith("}") and _OPEN_LINE.match(text.opening(2, _START_CHARACTERS)):
        return "json"
    return "json" if _wraps_rows(text.opening(1, _START_CHARACTERS), columns) else "jsonl"


def read_json_lines(text: Text) -> Records:
    """One row a line, as JSON or as the Python literal that some OpenNRE files have."""
    for number, line in enumerate(text.lines(), 1):
        origin = f"{text.name}, line {number}"
        if fault := text.fault(line):
            yield BadRow({}, f"{origin}: {fault}")
        # Files that were joined end to end keep their byte-order marks.
        elif line := line.lstrip("\ufeff").strip():
            try:
                yield Record(origin, _parse_line(line))
            except DataError as error:
                yield BadRow({}, f"{origin}: {error}")


def read_json_document(text: Text, columns: Columns) -> Records:
    """An array of rows, an object with arrays of rows, or objects one after another."""
    if text.opening(1).lstrip().startswith("["):
        row_depth = 1
    else:
        row_depth = 2 * _wraps_rows(text.opening(sys.maxsize, _START_CHARACTERS), columns)
    source, builder = _Utf8(text.pieces()), ijson.ObjectBuilder()
    depth, number, group, listing, splits = 0, 1, None, True, set()
    try:
        for event, value in ijson.basic_parse(source, multiple_values=True):
            depth -= event in ("end_map", "end_array")
            in_row = depth >= row_depth
            depth += event in ("start_map", "start_array")
            if in_row and listing:
                builder.event(event, value)
                if depth == row_depth:
                    label = None if field_name(group or "") in _WRAPPERS else group
                    yield Record(f"{text.name}, row {number}", builder.value, label)
                    builder, number, source.size = ijson.ObjectBuilder(), number + 1, 0
            elif not in_row:
                # An object beside the arrays, such as "info", is about the file.
                listing = event == "start_array"
                group = value if event == "map_key" else group
                if listing and field_name(group or "") in _SPLITS:
                    splits.add(group)
                if len(splits) > 1:
                    raise DataError(
                        f"{text.name} holds the splits {' and '.join(sorted(splits))}; "
                        "save the one to use as a file of its own"
                    )
    except DataError:
        raise
    except _PARSE_ERRORS as error:
        detail = error.args[0] if error.args else ""
        detail = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        cause = detail.partition("\n")[0]
        cause = cause if isinstance(error, _PastLimit) else f"this is not valid JSON ({cause})"
        raise DataError(f"{text.name}, row {number}: {cause}") from None


class _PastLimit(ValueError):
    pass


class _Utf8:
    """Bytes for ijson, less what it cannot take.

    Python refuses to convert a very long number, and ijson's C backend then corrupts its memory.

    Attributes:
        size: the characters read since the reader last set it to 0.
    """

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces, self._digits, self.size = iter(pieces), "", 0
        self._limit = sys.get_int_max_str_digits() or MAX_LINE_CHARACTERS
        self._long_number = re.compile(rf"(?<![0-9])[0-9]{{{self._limit + 1}}}")

    def read(self, size: int) -> bytes:
        if self.size > MAX_LINE_CHARACTERS:
            raise _PastLimit(f"the row is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        piece = next(self._pieces, "") if size else ""
        self.size += len(piece)
        recent = self._digits + piece
        if len(recent) > self._limit and self._long_number.search(recent):
            raise _PastLimit(f"a number is over the limit of {self._limit:,} digits")
        self._digits = recent[len(recent.rstrip(string.digits)) :]
        return piece.encode()


def _wraps_rows(start: str, columns: Columns) -> bool:
    """Whether the first object lists rows. A row may list objects too, but beside its text."""
    row_keys = {*_ROW_KEYS, *(field_name(column) for _, column in columns)}
    wraps = False
    for key, lists_objects in _top_keys(start):
        if not lists_objects and field_name(key) in row_keys:
            return False
        wraps |= lists_objects
    return wraps


def _top_keys(start: str) -> Iterator[tuple[str, bool]]:
    """The keys of the first object, as far as it goes, and whether each lists objects."""
    depth = 0
    pieces = (start[at : at + 4096] for at in range(0, len(start), 4096))
    with contextlib.suppress(*_PARSE_ERRORS):
        events = ijson.basic_parse(_Utf8(pieces), multiple_values=True)
        for ((event, key), (second, _)), (_, (third, _)) in itertools.pairwise(
            itertools.pairwise(events)
        ):
            depth += event.startswith("start_") - event.startswith("end_")
            if not depth:
                return
            if depth == 1 and event == "map_key":
                yield key, second == "start_array" and third in ("start_map", "end_array")


def _parse_line(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except ValueError, RecursionError:
        cause = "a number is too long, or the nesting too deep"
    try:
        with warnings.catch_warnings(action="ignore"):
            short = len(line) <= _MAX_LITERAL_CHARACTERS
            if short and isinstance(row := ast.literal_eval(line), dict):
                return row
    except ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError:
        pass
    raise DataError(f"this is not valid JSON ({cause})")
