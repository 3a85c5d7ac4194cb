"""Sentences that a memory keeps, and their saved form."""

from collections.abc import Iterable, Sequence
from typing import Any

from ...corpora import Example, by_relation


def bare(examples: Iterable[Example]) -> tuple[Example, ...]:
    """A user's other fields are not the model's to keep."""
    return unlisted(listed(examples))


def spaced(examples: Sequence[Example], count: int) -> tuple[Example, ...]:
    """Up to `count` of each relation's rows, evenly spaced."""
    return bare(
        group[place * len(group) // min(count, len(group))]
        for group in by_relation(examples).values()
        for place in range(min(count, len(group)))
    )


def listed(examples: Iterable[Example]) -> list[Sequence[Any]]:
    return [(each.text, each.head, each.tail, each.relation) for each in examples]


def unlisted(rows: Iterable[Sequence[Any]]) -> tuple[Example, ...]:
    return tuple(Example(text, head, tail, relation) for text, head, tail, relation in rows)
