"""IncreProtoNet's protocol: episodes of 5 novel relations beside all the base ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ....corpora.streams.few_shot import (
    BASE_TEST,
    BASE_TRAIN,
    BASE_VALIDATION,
    QUERIES,
    WAYS,
    RelationSplit,
    few_shot_episodes,
)

# From the row numbers of an episode's support, (ways, shots), and of its queries, (queries,),
# to each query's relation: the base ones count from 0, and the novel ones follow.
type Method = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Stage:
    """Row numbers that queries and support are drawn from, each (relations, rows)."""

    base: Tensor
    novel: Tensor

    @property
    def rows(self) -> Tensor:
        return torch.cat([self.base.flatten(), self.novel.flatten()])


@dataclass(frozen=True)
class Layout:
    """Where each relation's rows lie among all the examples. `train` is (base relations, rows)."""

    train: Tensor
    validation: Stage
    test: Stage

    @classmethod
    def of(cls, numbers: Mapping[str, Sequence[int]], split: RelationSplit) -> Layout:
        base, validation, test = (
            torch.tensor([numbers[name] for name in names])
            for names in (split.base, split.novel_validation, split.novel_test)
        )
        return cls(
            base[:, BASE_TRAIN],
            Stage(base[:, BASE_VALIDATION], validation),
            Stage(base[:, BASE_TEST], test),
        )


def score(
    method: Method, stage: Stage, shots: int, count: int, seed: int
) -> dict[str, list[float]]:
    """Accuracy on base, novel and both kinds of query, each as [mean, half its 95% interval]."""
    (bases, base_rows), (novels, novel_rows) = stage.base.shape, stage.novel.shape
    labels = torch.arange(bases + WAYS).repeat_interleave(QUERIES)
    outcomes = []
    for episode in few_shot_episodes((bases, base_rows), (novels, novel_rows), shots, count, seed):
        novel = stage.novel[episode.novel]
        queries = [
            stage.base.gather(1, torch.tensor(episode.base_queries)),
            novel.gather(1, torch.tensor(episode.novel_queries)),
        ]
        support = novel.gather(1, torch.tensor(episode.support))
        outcomes.append(method(support, torch.cat(queries).flatten()).cpu() == labels)
    right = 100 * torch.stack(outcomes).double()
    parts = {"base": right[:, labels < bases], "novel": right[:, labels >= bases], "both": right}
    return {
        name: [float(part.mean()), float(1.96 * part.mean(dim=1).std() / count**0.5)]
        for name, part in parts.items()
    }
