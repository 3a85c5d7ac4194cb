"""The memory of DCREN's section 5.2: a few typical sentences per relation."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..corpora import Example, by_relation
from .featurizer import Inputs
from .rows import Rows
from .summary import k_means


@dataclass(frozen=True)
class Exemplars:
    """The sentences kept, and their `inputs` unless the model has just been loaded."""

    examples: tuple[Example, ...] = ()
    inputs: Inputs | None = None

    @classmethod
    def of(cls, rows: Rows) -> "Exemplars":
        return cls(_bare(rows.examples), rows.inputs)


def spaced(examples: Sequence[Example], count: int) -> tuple[Example, ...]:
    """Up to `count` of each relation's rows, evenly spaced."""
    return _bare(
        group[place * len(group) // min(count, len(group))]
        for group in by_relation(examples).values()
        for place in range(min(count, len(group)))
    )


def _bare(examples: Iterable[Example]) -> tuple[Example, ...]:
    """A user's other fields are not the model's to keep."""
    return tuple(Example(e.text, e.head, e.tail, e.relation) for e in examples)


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
