"""The strategy of `fast` and `tuned`, which docs/recipes.md explains."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ....corpora import is_negative
from ...encoders.featurizer import Featurizer
from ...encoders.pooling import PROMPT_WEIGHTS, READOUT
from ...encoders.rows import Rows
from ...network.classifier import Classifier
from ...network.funnel import Funnel
from ...settings import setting, whole
from ..state import LearnerState
from ..statistics import few_shot
from ..statistics import subspace as subspaces
from ..statistics.densities import Densities, logit_adjustment
from ..statistics.few_shot import FewShotScorer, small_relations
from ..statistics.strategy import KeepsStatistics, around
from ..strategy import FUNNEL_SETTINGS, Learned, MakeFunnel, TrainingTask
from .former_negatives import still_negative
from .memory import KernelMemory
from .network import ClosedFormNetwork
from .novelty import Novelty
from .support import Support

# Telling a relation from no relation takes a finer border, so there are this many times as many
# support points of a relation, and of the negative class.
BESIDE_NEGATIVES, OF_NEGATIVES = 5, 42


@dataclass(frozen=True)
class ClosedForm(KeepsStatistics, name="closed-form"):
    """Class densities and kernel ridge regression. It has no funnel, so no action has an effect."""

    subspace: int = setting("subspace", 384, whole(1))
    tuning_rows: int = setting("tuning_rows", 160, whole(1))
    support: int = setting("support", 24, whole(1))

    def unused(self, layers_train: bool) -> set[str]:
        return super().unused(layers_train) | FUNNEL_SETTINGS

    def start(self, featurizer: Featurizer, funnel: MakeFunnel) -> Learned:
        memory = KernelMemory.empty(featurizer.backbone(), featurizer.width)
        if featurizer.shares and not featurizer.projections:
            memory = replace(memory, unprompted=_unprompted(featurizer.width).to(featurizer.device))
        blockless = Funnel(0, (), max_depth=1)
        return Learned(ClosedFormNetwork.untrained(memory.backbone, blockless, memory), memory)

    def prepare(
        self, featurizer: Featurizer, memory: KernelMemory, rows: Rows, relations: tuple[str, ...]
    ) -> KernelMemory:
        return self._extended(featurizer, memory, rows, relations, in_full=True)

    def train(self, task: TrainingTask) -> Learned:
        return self._learned(task.prepared, task.previous)

    def topped_up(self, featurizer: Featurizer, state: LearnerState, rows: Rows) -> Learned:
        memory = self._extended(featurizer, state.memory, rows, state.relations, in_full=False)
        return self._learned(memory, state)

    def prototypes(self, featurizer: Featurizer, state: LearnerState) -> Tensor:
        return state.memory.statistics.means

    def _extended(
        self,
        featurizer: Featurizer,
        memory: KernelMemory,
        rows: Rows,
        relations: tuple[str, ...],
        in_full: bool,
    ) -> KernelMemory:
        """Only `in_full` are the layers tuned and the subspace fitted again."""
        was_small, device = memory.few_shot.small.cpu(), featurizer.device
        memory, features = self.counted(featurizer, memory, rows, relations, 1, in_full)
        statistics, negative = memory.statistics, torch.tensor(list(map(is_negative, relations)))
        memory = self._supported(replace(memory, negative=negative), features)
        small = small_relations(statistics.rows)
        memory = replace(memory, few_shot=FewShotScorer.fit(statistics, small, device))
        # Rows of small relations alone leave the densities as they are.
        large = (~small[list(features)]).any() or (was_small & ~small[: len(was_small)]).any()
        subspace, factor = memory.subspace, None
        if large and (in_full or not subspace.size):
            factor = statistics.factor(subspaces.SHRINKAGE)
            subspace = subspaces.fit_subspace(statistics, self.subspace, device, factor=factor)
            subspace = replace(subspace, basis=subspace.basis.contiguous())  # as once it is loaded
        elif small.any():
            factor, _ = statistics.whitening(few_shot.SHRINKAGE)
        if large:
            memory = replace(
                memory, subspace=subspace, densities=Densities.of(statistics, subspace)
            )
        if factor is not None:
            memory = replace(memory, novelty=Novelty.fit(statistics, factor, device))
        return memory.fitted()

    def _supported(self, memory: KernelMemory, features: dict[int, Tensor]) -> KernelMemory:
        """With the new rows' support points, and without negatives that a new relation claims."""
        negative, known = memory.negative, len(memory.support)
        times = torch.where(negative, OF_NEGATIVES, BESIDE_NEGATIVES if negative.any() else 1)
        most, empty = (self.support * times).tolist(), Support.empty(len(memory.statistics.scatter))
        old = [*memory.support, *[empty] * (len(negative) - known)]
        new = {label: Support.of(rows, most[label]) for label, rows in features.items()}
        for label in negative[:known].nonzero()[:, 0].tolist() if len(negative) > known else ():
            both = tuple(each.joined(new.get(i, empty)) for i, each in enumerate(old))
            points = replace(memory, support=both).points
            earlier = points.labels == label
            earlier &= earlier.cumsum(dim=0) <= len(old[label].sizes)
            kept = still_negative(points, earlier, negative, known)
            old[label] = old[label].taken(kept) if kept.any() or label in new else old[label]
        for label, points in new.items():
            old[label] = old[label].joined(points, most[label])
        return replace(memory, support=tuple(old))

    def _learned(self, memory: KernelMemory, previous: LearnerState) -> Learned:
        adjustment = logit_adjustment(memory.statistics, memory.negative)
        rows = torch.zeros(len(adjustment), 0), torch.zeros_like(adjustment), adjustment
        classifier = Classifier(*rows).to(memory.backbone.device)
        return around(memory, replace(previous.network, classifier=classifier))


def _unprompted(width: int) -> Tensor:
    """1 for each feature that the text alone gives, and 0 for the readout's, (width,)."""
    parts = torch.arange(len(PROMPT_WEIGHTS)) != READOUT
    return parts.repeat_interleave(width // len(parts)).float()
