"""Streaming the rows of JSON Lines and of JSON documents."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

import ijson

from ..errors import DataError

# Python refuses to convert a longer number, and ijson's C backend then corrupts its memory.
_MAX_DIGITS = 4300
_LONG_NUMBER = re.compile(rf"(?<![0-9])[0-9]{{{_MAX_DIGITS + 1}}}")
_ARRAY = re.compile(r"\s*\[\s*[{\]]")
_LISTS_BY_NAME = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\[\s*[{\]]')


class Record(NamedTuple):
    """A row, where in its file it is, and the key it was listed under, if any."""

    place: str
    row: object
    group: str | None = None


def json_container(start: str) -> str | None:
    """``"jsonl"``, ``"json"`` or None, for a file that begins with ``start``."""
    if _ARRAY.match(start):
        return "json"
    if not start.lstrip().startswith("{"):
        return None
    first = re.split(r"[\r\n]", start.lstrip(), maxsplit=1)[0].strip()
    return "json" if first == "{" or _lists_rows_by_name(start) else "jsonl"


def read_json_lines(file: TextIO) -> Iterator[Record]:
    """One row a line, as JSON or as the Python literal that some OpenNRE files have."""
    for number, line in enumerate(file, 1):
        # Files that were joined end to end keep their byte-order marks.
        if line := line.lstrip("\ufeff").strip():
            try:
                row = _parse_line(line)
            except DataError as error:
                raise DataError(f"{file.name}, line {number}: {error}") from None
            yield Record(f"line {number}", row)


def read_json_document(file: TextIO, start: str) -> Iterator[Record]:
    """An array of rows, an object with an array for each relation, or objects one after another."""
    row_depth = 1 if start.lstrip().startswith("[") else 2 if _lists_rows_by_name(start) else 0
    depth, number, group = 0, 1, None
    builder = ijson.ObjectBuilder()
    try:
        for event, value in ijson.basic_parse(_Utf8(file), multiple_values=True):
            closes = event in ("end_map", "end_array")
            depth -= closes
            in_row = depth >= row_depth
            depth += event in ("start_map", "start_array")
            if in_row:
                builder.event(event, value)
                if depth == row_depth:
                    yield Record(f"row {number}", builder.value, group)
                    builder, number = ijson.ObjectBuilder(), number + 1
            elif event == "map_key":
                group = value
    except UnicodeDecodeError:
        raise
    # ijson lets Python's own errors through when a number is too large to convert.
    except (ijson.JSONError, ArithmeticError, ValueError) as error:
        detail = error.args[0] if error.args else ""
        detail = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        cause = detail.partition("\n")[0]
        raise DataError(f"{file.name}, row {number}: this is not valid JSON ({cause})") from None


class _Utf8:
    """ijson wants bytes, and the file has already dealt with the byte-order mark."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._tail = file, ""

    def read(self, size: int) -> bytes:
        text = self._file.read(size)
        if _LONG_NUMBER.search(recent := self._tail + text):
            raise ValueError("a number is too long")
        self._tail = recent[-_MAX_DIGITS:]
        return text.encode()


def _lists_rows_by_name(start: str) -> bool:
    if not _LISTS_BY_NAME.match(start):
        return False
    try:
        first, _ = json.JSONDecoder().raw_decode(start.lstrip())
    except (ValueError, RecursionError):
        return True
    # A row, too, may begin with a list of objects, but then it has its text beside it.
    return not any(key in first for key in ("text", "token", "tokens"))


def _parse_line(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    except (ValueError, RecursionError):
        cause = "a number is too long, or the nesting too deep"
    try:
        with warnings.catch_warnings(action="ignore"):
            if isinstance(row := ast.literal_eval(line), dict):
                return row
    except (ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError):
        pass
    raise DataError(f"this is not valid JSON ({cause})")
