"""Labelled examples beside what the frozen layers made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...corpora import Example
from .inputs import Inputs, join, select


@dataclass(frozen=True)
class Rows:
    examples: tuple[Example, ...]
    inputs: Inputs

    def __len__(self) -> int:
        return len(self.examples)

    def __add__(self, other: Rows) -> Rows:
        return Rows(self.examples + other.examples, join([self.inputs, other.inputs]))

    def take(self, indices: Sequence[int]) -> Rows:
        return Rows(tuple(self.examples[i] for i in indices), select(self.inputs, indices))

    def groups(self) -> dict[str, list[int]]:
        return self._groups

    @cached_property
    def _groups(self) -> dict[str, list[int]]:
        return relation_groups(self.examples)

    def labels(self, relations: Sequence[str]) -> Tensor:
        return label_numbers(self.examples, relations)


def label_numbers(examples: Sequence[Example], relations: Sequence[str]) -> Tensor:
    """Each example's position in `relations`, or -1, (rows,)."""
    numbers: dict[str | None, int] = {name: label for label, name in enumerate(relations)}
    return torch.from_numpy(np.array([numbers.get(e.relation, -1) for e in examples], np.int64))


def relation_groups(examples: Sequence[Example]) -> dict[str, list[int]]:
    """The indices of each relation's rows, in order of first appearance."""
    groups: dict[str, list[int]] = {}
    for index, example in enumerate(examples):
        groups.setdefault(str(example.relation), []).append(index)
    return groups
