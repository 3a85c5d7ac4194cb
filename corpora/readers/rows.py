"""Turning one row of the user's, in any layout, into an Example."""

import math
import re
import reprlib
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..errors import DataError
from ..example import Example
from .layouts import LAYOUTS, as_name, detect_layout, mention_types

_MAX_DEPTH = 50


def row_example(
    row: object,
    origin: str,
    *,
    labelled: bool,
    layout: str | None = None,
    group: str | None = None,
    label_names: Sequence[str] = (),
) -> Example:
    """The example in ``row``, or a DataError that begins with ``origin``.

    Args:
        layout: a name in ``LAYOUTS``. By default the row's keys decide.
        group: the key under which the row was listed, which FewRel uses as its label.
        label_names: what integer labels stand for.
    """
    try:
        if not isinstance(row, Mapping):
            raise DataError(f"a row must be an object with named fields, not {reprlib.repr(row)}")
        fields = _plain(row, depth=0)
        keyed = _keyed(fields)
        layout = layout or detect_layout(keyed)
        located = LAYOUTS[layout](keyed)
        listed_under = group if layout in ("fewrel", "markers") else None
        relation = _relation(keyed.get("relation", listed_under), label_names)
        if labelled and relation is None:
            raise DataError("the row has no 'relation'")
        types = mention_types(keyed)
    except DataError as error:
        raise DataError(f"{origin}: {error}") from None
    return Example(*located, relation, fields, origin, *types)


def field_name(name: str) -> str:
    """The name as the layouts spell it: " Head Start" is ``head_start``."""
    return re.sub(r"[\s-]+", "_", name.strip()).casefold()


def _keyed(fields: Mapping[str, Any]) -> dict[str, Any]:
    # An exact spelling wins, so that a user's own "Text" beside "text" is only passed through.
    return {field_name(key): value for key, value in fields.items()} | {
        key: value for key, value in fields.items() if key.islower()
    }


def _relation(label: object, names: Sequence[str]) -> str | None:
    if names and isinstance(label, int):
        if label >= len(names):
            raise DataError(f"label {label} has no name; the dataset names {len(names)} labels")
        # Hugging Face marks a row without a label by -1.
        return names[label] if label >= 0 else None
    return None if label is None else as_name(label, "relation") or None


def _plain(value: Any, depth: int) -> Any:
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
        return {str(_plain(k, depth + 1)): _plain(v, depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item, depth + 1) for item in value]
    # NumPy's arrays and scalars, known by their method so that NumPy need not be imported.
    return _plain(value.tolist(), depth + 1) if hasattr(value, "tolist") else str(value)
