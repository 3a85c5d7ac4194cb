"""The memory of DCREN's section 5.2: a few typical sentences per relation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..corpora import Example
from .summary import k_means


@dataclass(frozen=True)
class Exemplars:
    """The sentences kept, in the order of the relations."""

    groups: tuple[tuple[Example, ...], ...] = ()

    @property
    def examples(self) -> list[Example]:
        return [example for group in self.groups for example in group]

    def updated(self, chosen: Mapping[int, Sequence[Example]]) -> "Exemplars":
        """With these labels' sentences set. New labels count on from the last."""
        groups = dict(enumerate(self.groups)) | {
            # A user's other fields are not the model's to keep.
            label: tuple(Example(e.text, e.head, e.tail, e.relation) for e in group)
            for label, group in chosen.items()
        }
        return Exemplars(tuple(groups[label] for label in range(len(groups))))

    def kept(self, labels: Sequence[int]) -> "Exemplars":
        return Exemplars(tuple(self.groups[label] for label in labels))


def typical(embeddings: Tensor, count: int) -> list[int]:
    """The row of `embeddings`, (rows, width), nearest to each of `count` k-means centres."""
    if len(embeddings) <= count:
        return list(range(len(embeddings)))
    distances = torch.cdist(k_means(embeddings, count), embeddings)
    chosen = []
    for row in distances:
        chosen.append(int(row.argmin()))
        distances[:, chosen[-1]] = math.inf
    return chosen
