"""Single values of a user's row, checked: names, whole numbers, lists and tokens."""

import math
import re
import reprlib
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from .errors import DataError
from .example import Span

type Row = Mapping[str, Any]

OFFSETS = re.compile(r"\s*[\[(]\s*(\d{1,9})\s*,\s*(\d{1,9})\s*[\])]\s*")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_MAX_DEPTH = 50


def required(row: Row, key: str, advice: str = "") -> Any:
    """``row[key]``, which must be there and not null."""
    if key not in row:
        raise DataError(f"the row has no '{key}'; its fields are {reprlib.repr(list(row))}{advice}")
    if row[key] is None:
        raise DataError(f"the row's '{key}' is empty")
    return row[key]


def first_of(row: Row, *keys: str) -> Any:
    """The value of the first of ``keys`` that ``row`` fills, or None."""
    for key in keys:
        if (value := row.get(key)) is not None and value != "":
            return value
    return None


def listed(row: Row, key: str, kind: type = object) -> list[Any]:
    """The list of ``kind`` under ``key``. A missing one is empty."""
    items = [] if row.get(key) is None else row[key]
    if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
        shape = {dict: " of objects", list: " of lists"}.get(kind, "")
        raise DataError(f"'{key}' must be a list{shape}, not {reprlib.repr(items)}")
    return items


def as_name(value: object, role: str) -> str:
    """A mention's or a relation's name. Years and codes often arrive as numbers."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise DataError(f"the {role} must be a string, not {reprlib.repr(value)}")
    # One missing value turns a whole pandas column of integers into floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def optional_name(value: object) -> str | None:
    """A type or an id. A row is of use without one, so what is no name counts as none."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    return as_name(value, "name").encode(errors="replace").decode() or None


def optional_id(value: object) -> str | int | None:
    """An id, which stays a number if it is one, so that output joins with input."""
    return value if type(value) is int else optional_name(value)


def whole(value: object, what: str) -> int:
    """``value`` as an integer, also from ``"7"`` and ``7.0``."""
    if isinstance(value, int | float | str) and (
        match := re.fullmatch(r"\s*(-?\d{1,18})(\.0+)?\s*", str(value))
    ):
        return int(match[1])
    raise DataError(f"{what} must be a whole number, not {reprlib.repr(value)}")


def as_span(offsets: Any, role: str) -> Span:
    """``[start, end]``, as a list or as a table's cell spells it."""
    if isinstance(offsets, str) and (match := OFFSETS.fullmatch(offsets)):
        offsets = list(match.groups())
    if not isinstance(offsets, list) or len(offsets) != 2:
        raise DataError(f"the {role}'s offsets must be [start, end], not {reprlib.repr(offsets)}")
    return whole(offsets[0], f"the {role}'s start"), whole(offsets[1], f"the {role}'s end")


def as_tokens(tokens: Any) -> list[str]:
    """``tokens``, provided that it is a list of one or more strings."""
    if not isinstance(tokens, list) or set(map(type, tokens)) != {str}:
        raise DataError(f"the tokens must be a list of strings, not {reprlib.repr(tokens)}")
    return tokens


def unescaped(tokens: list[str]) -> list[str]:
    """Penn Treebank's names for brackets mean nothing to a pretrained encoder."""
    return [_BRACKETS.get(token, token) for token in tokens]


def plain(value: Any, depth: int = 0) -> Any:
    """``value`` in JSON's own types, with null for NaN."""
    if value is None or type(value) is str or type(value) is bool:
        return value
    if depth > _MAX_DEPTH:
        raise DataError(f"the row is nested more than {_MAX_DEPTH} levels deep")
    if isinstance(value, int):
        if value.bit_length() > 1024:
            raise DataError("the row has a number with hundreds of digits")
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(plain(k, depth + 1)): plain(v, depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    # NumPy's arrays and scalars, known by their method so that NumPy need not be imported.
    return plain(value.tolist(), depth + 1) if hasattr(value, "tolist") else str(value)
