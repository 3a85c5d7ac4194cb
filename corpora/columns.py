"""Which of a file's columns, or a row's keys, are our fields."""

import functools
import re
from collections.abc import Mapping

from .errors import DataError
from .values import Row

# Our field and the user's column, as pairs so that they can key a cache.
type Columns = tuple[tuple[str, str], ...]

ADVICE = "If it has another name, give --columns NAME=COLUMN (in Python, columns={NAME: COLUMN})"
ROLES = ("head", "tail")
TEXT_NAMES = ("text", "sentence", "sent", "sentence_text", "passage", "context", "content", "body")

_PLACES = ("", "_start", "_end", "_offset", "_span")
_PARTS = (*_PLACES, "_type")
MENTION_FIELDS = tuple(role + part for role in ROLES for part in _PLACES)
FIELDS = (
    "text",
    *(role + part for role in ROLES for part in _PARTS),
    *("relation", "sentence_start", "id", "entities", "relations"),
)

_RELATION_NAMES = {"label", "relation_type", "relation_label", "relation_name", "rel", "predicate"}
# Taken only in pairs: alone, `subject` or `source` is more likely something else.
_ROLE_NAMES = (
    *((f"head_{word}", f"tail_{word}") for word in ("entity", "text", "name", "mention")),
    *(("subject", "object"), ("subj", "obj"), ("sub", "obj"), ("subject_entity", "object_entity")),
    *((f"{word}1", f"{word}2") for word in ("entity", "entity_", "ent", "e", "arg", "term")),
    ("source", "target"),
)


@functools.lru_cache(maxsize=4096)
def field_name(name: str) -> str:
    """The name as the layouts spell it: " Head Start" and "headStart" are ``head_start``."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).casefold()


def checked_columns(columns: Mapping[str, str] | None) -> Columns:
    """The user's mapping from our fields to their columns."""
    for name in columns or {}:
        if field_name(name) not in FIELDS:
            raise DataError(
                f"{name!r} is not one of our fields. In --columns NAME=COLUMN, COLUMN is the "
                f"file's, and NAME is one of {', '.join(FIELDS)}"
            )
    return tuple((field_name(name), column) for name, column in (columns or {}).items())


@functools.lru_cache(maxsize=256)
def field_keys(keys: tuple[str, ...], columns: Columns) -> Mapping[str, str]:
    """The key to read each field from: the one in ``columns``, ours, or a usual other name."""
    # An exact spelling wins, so that a user's own "Text" beside "text" is only passed through.
    spelled = {field_name(key): key for key in keys} | {key: key for key in keys if key.islower()}
    chosen = {n: c if c in keys else spelled.get(field_name(c)) for n, c in columns}
    names = {n: key for n, key in spelled.items() if n not in chosen and key not in chosen.values()}
    # Beside tokens, offsets count those, and TACRED's `subj_start` is not our `head_start`.
    by_token = {"token", "tokens"} & names.keys() and "head" not in names
    texts = [name for name in TEXT_NAMES if name in names and not by_token]
    usual = {"text": texts[0]} if texts else {}
    # Of two candidates neither is taken: `label` beside `predicate` may say whether that holds.
    if len(labels := _RELATION_NAMES.intersection(names)) == 1:
        usual["relation"] = labels.pop()
    if not by_token and not set(ROLES) & names.keys():
        for pair in reversed(_ROLE_NAMES):
            if all(name in names or f"{name}_start" in names for name in pair):
                usual |= {
                    role + part: name + part
                    for role, name in zip(ROLES, pair, strict=True)
                    for part in _PARTS
                    if name + part in names
                }
    found = {field: names[name] for field, name in usual.items() if field not in chosen} | names
    return found | {field: key for field, key in chosen.items() if key is not None}


def absent_columns(keys: Mapping[str, str], columns: Columns) -> list[str]:
    """Those of ``columns`` that ``field_keys`` did not find. Rows to predict need no relation."""
    return [column for name, column in columns if name not in keys and name != "relation"]


def keyed(row: Row, columns: Columns) -> Row:
    """``row`` under the names that the layouts use."""
    keys = field_keys(tuple(row), columns)
    if absent := absent_columns(keys, columns):
        raise DataError(f"the row has no {absent[0]!r}; its fields are {', '.join(row):.200}")
    return {name: row[key] for name, key in keys.items()}
