"""Which types of entity each class has had, and how much another type speaks against it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from ....corpora import Example, is_negative, label_key

# Corpora and taggers differ in their names for these.
_SYNONYMS = dict.fromkeys(["per", "pers", "peop", "people"], "person")
_SYNONYMS |= dict.fromkeys(["loc", "place"], "location") | {"misc": "other"}
_SYNONYMS |= dict.fromkeys(["org", "organisation"], "organization")
# In logits. Types can be wrong, or mean something else to another tagger.
MOST_PENALTY = 4.0


def type_key(name: str) -> str:
    return _SYNONYMS.get(label_key(name), label_key(name))


@dataclass(frozen=True)
class EntityTypes:
    """`counts` has, per class, how many rows had each type as head, and as tail."""

    counts: Mapping[str, Sequence[Mapping[str, int]]] = field(default_factory=dict)

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(name for roles in self.counts.values() for role in roles for name in role)

    def updated(self, learned: Iterable[Example], wrong: Iterable[Example] = ()) -> EntityTypes:
        counts = {name: [Counter(role) for role in roles] for name, roles in self.counts.items()}
        for change, examples in ((-1, wrong), (1, learned)):
            for each in examples:
                if types := _types(each):
                    roles = counts.setdefault(str(each.relation), [Counter(), Counter()])
                    for role, name in zip(roles, types, strict=True):
                        role[name] = max(0, role[name] + change)
        return EntityTypes({name: [+role for role in roles] for name, roles in counts.items()})

    def of(self, classes: Sequence[str]) -> EntityTypes:
        return EntityTypes({name: self.counts[name] for name in classes if name in self.counts})

    def penalties(self, examples: Sequence[Example], classes: Sequence[str]) -> Tensor:
        """What to take from each logit, (rows, classes). Nothing, unless both types are known."""
        kinds = [t if (t := _types(e)) and self.known.issuperset(t) else None for e in examples]
        numbers = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        table = [[self._penalty(name, kind) for name in classes] for kind in numbers]
        return torch.tensor(table).view(-1, len(classes))[[numbers[kind] for kind in kinds]]

    def _penalty(self, name: str, types: tuple[str, str] | None) -> float:
        """The log of how much rarer than an even share a type is in this class, if it is."""
        if types is None or name not in self.counts or is_negative(name):
            return 0.0
        total, size = 0.0, len(self.known)
        for role, kind in zip(self.counts[name], types, strict=True):
            total += max(0.0, math.log((sum(role.values()) + 1) / (size * role.get(kind, 0) + 1)))
        return min(total, MOST_PENALTY)


def _types(example: Example) -> tuple[str, str] | None:
    head, tail = example.head_type, example.tail_type
    return (type_key(head), type_key(tail)) if head and tail else None
