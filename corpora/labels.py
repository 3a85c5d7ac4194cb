"""Which spellings of a label mean one relation, and which of them mean none."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from .example import Example

NEGATIVE = "no_relation"

_NEGATIVE_KEYS = frozenset(
    {"norelation", "norelations", "norelationship", "norel", "nonrelation", "notrelated"}
    | {"unrelated", "na", "n/a", "n.a.", "notapplicable", "nota", "noneoftheabove"}
    | {"other", "none", "unknown"}
)
_UNSEEN = ("Cc", "Cf")
_INVISIBLE_MARKS = re.compile("[\u034f\u115f\u1160\ufe00-\ufe0f]")
_SEPARATORS = re.compile(r"[\s_\-\u2010-\u2015\u2212]+")


@functools.lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """``label`` less its letter case, Unicode form, invisible characters and word separators."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold())
    visible = "".join(c for c in folded if c.isspace() or unicodedata.category(c) not in _UNSEEN)
    visible = _INVISIBLE_MARKS.sub("", visible).strip()

    def separator(match: re.Match[str]) -> str:
        # In numbered labels it has a meaning: -1 is not 1, and 1-2 is not 12.
        before, after = visible[: match.start()][-1:], visible[match.end() :][:1]
        return "-" if after.isdigit() and (not before or before.isdigit()) else ""

    return _SEPARATORS.sub(separator, visible) or visible


def is_negative(label: str | None) -> bool:
    """Whether ``label`` is one of the field's names for "no relation", however it is spelled."""
    return label is not None and label_key(label) in _NEGATIVE_KEYS


class Labels:
    """One name for each relation: the first spelling known or seen.

    Args:
        known: names already in use. Each stays itself, even if two have one key.
        negative: a further name for the negative class, beside the usual ones.
    """

    def __init__(self, known: Iterable[str] = (), negative: str | None = None) -> None:
        self._negative = None if negative is None else label_key(negative)
        self._known = dict.fromkeys(known)
        self._names: dict[str | None, str] = {}
        for label in self._known:
            self._names.setdefault(self._key(label), label)

    def name(self, label: str) -> str:
        """The name of ``label``'s relation. A new relation is remembered under this spelling."""
        return label if label in self._known else self._names.setdefault(self._key(label), label)

    def unified(self, examples: Iterable[Example]) -> list[Example]:
        """``examples``, each under its relation's one name."""
        return [
            row
            if row.relation is None or (name := self.name(row.relation)) == row.relation
            else replace(row, relation=name)
            for row in examples
        ]

    def is_negative(self, label: str | None) -> bool:
        """Whether ``label`` is a usual or the declared name of the negative class."""
        return label is not None and (is_negative(label) or label_key(label) == self._negative)

    def _key(self, label: str) -> str | None:
        return None if self.is_negative(label) else label_key(label)
