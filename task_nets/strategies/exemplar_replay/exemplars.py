"""A memory of a few sentences per relation, as in DCREN's section 5.2."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from ....corpora import Example, by_relation
from ...encoders.featurizer import Featurizer
from ...encoders.rows import Rows
from ...settings import setting, whole
from ...tensors import Tensors
from ..sentences import bare, listed, unlisted
from ..state import LearnerState
from ..strategy import Learned, MakeFunnel, Strategy


@dataclass(frozen=True)
class Exemplars:
    """The sentences kept. They are encoded once, when first needed."""

    examples: tuple[Example, ...] = ()
    _encoded: list[Rows] = field(default_factory=list, compare=False, repr=False)

    def rows(self, featurizer: Featurizer) -> Rows:
        if not self._encoded:
            self._encoded.append(featurizer.read(self.examples))
        return self._encoded[0]

    def renewed(
        self, featurizer: Featurizer, rows: Rows, choose: Callable[[Rows], list[int]]
    ) -> Exemplars:
        """For the relations in `rows`, those that `choose` picks among their old and new ones."""
        old, returning = self.rows(featurizer), rows.groups()
        earlier = list(enumerate(old.examples))
        candidates = rows + old.take([i for i, e in earlier if e.relation in returning])
        kept = old.take([i for i, e in earlier if e.relation not in returning])
        kept += candidates.take(choose(candidates))
        examples = bare(kept.examples)
        return Exemplars(examples, [Rows(examples, kept.inputs)])


@dataclass(frozen=True)
class KeepsExemplars(Strategy):
    """What strategies share whose memory is `Exemplars`."""

    exemplars: int = setting("exemplars", 10, whole(1))

    def sentences_kept(self, layers_train: bool) -> int:
        return self.exemplars

    def start(self, featurizer: Featurizer, funnel: MakeFunnel) -> Learned:
        return super().start(featurizer, funnel)._replace(memory=Exemplars())

    def prototypes(self, featurizer: Featurizer, state: LearnerState) -> Tensor:
        rows = state.memory.rows(featurizer)
        embedded, groups = state.network.embed(rows.inputs), rows.groups()
        return torch.stack([embedded[groups[name]].mean(dim=0) for name in state.relations])

    def retained(self, featurizer: Featurizer, before: LearnerState, after: LearnerState) -> float:
        rows = before.memory.rows(featurizer)
        return len(before.relations) * after.count_right(rows) / len(rows)

    def unlearn(self, state: LearnerState, rows: Rows) -> Exemplars:
        """A relation's prototype needs a sentence, so one that would lose all keeps the first."""
        wrong, groups = set(rows.examples), by_relation(state.memory.examples).values()
        kept = ([each for each in group if each not in wrong] or group[:1] for group in groups)
        return Exemplars(tuple(chain(*kept)))

    def keep(self, state: LearnerState, labels: Sequence[int]) -> Learned:
        names = {state.relations[label] for label in labels}
        memory = Exemplars(tuple(each for each in state.memory.examples if each.relation in names))
        return super().keep(state, labels)._replace(memory=memory)

    def pack(self, memory: Exemplars) -> tuple[dict[str, Any], Tensors]:
        return {"sentences": listed(memory.examples)}, {}

    def unpack(self, start: Learned, description: dict[str, Any], tensors: Tensors) -> Learned:
        return start._replace(memory=Exemplars(unlisted(description["sentences"])))
