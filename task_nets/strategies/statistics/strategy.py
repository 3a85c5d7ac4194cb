"""What the strategies share that keep statistics of the features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from ...encoders.featurizer import Featurizer
from ...encoders.rows import Rows
from ...network.task_network import features_of
from ...settings import RATE, setting, whole
from ...tensors import Tensors
from ..sentences import spaced
from ..state import LearnerState
from ..strategy import Learned, Strategy
from .memory import FeatureMemory
from .tuning import after_tuning


class Counted(NamedTuple):
    """A `memory` whose statistics include a task's rows, and each label's `features` of them."""

    memory: Any
    features: dict[int, Tensor]


@dataclass(frozen=True)
class KeepsStatistics(Strategy):
    """Its memory is a `FeatureMemory`, which its network holds too."""

    TUNES: ClassVar[bool] = True

    directions: int = setting("directions", 32, whole(0))
    subspace: int = setting("subspace", 256, whole(1))
    tuning_rows: int = setting("tuning_rows", 420, whole(1))
    tuning_rate: float = setting("tuning_rate", 1e-4, RATE)
    exemplars: int = setting("exemplars", 10, whole(1))

    def unused(self, layers_train: bool) -> set[str]:
        return set() if layers_train else {"tuning_rows", "tuning_rate", "exemplars"}

    def sentences_kept(self, layers_train: bool) -> int:
        return self.exemplars * layers_train

    def counted(
        self,
        featurizer: Featurizer,
        memory: FeatureMemory,
        rows: Rows,
        relations: tuple[str, ...],
        centroids: int,
        tunes: bool = True,
    ) -> Counted:
        """Tune the layers if any train, then add the rows to the statistics."""
        if tunes and featurizer.encoding.tunes:
            memory = after_tuning(featurizer, memory, rows, self.tuning_rows, self.tuning_rate)
        if featurizer.encoding.tunes:
            memory = replace(memory, anchors=spaced(memory.anchors + rows.examples, self.exemplars))
        encoded = features_of(memory.backbone, rows.inputs)
        features = {relations.index(name): encoded[group] for name, group in rows.groups().items()}
        statistics = memory.statistics.extended(features, centroids, self.directions)
        return Counted(replace(memory, statistics=statistics, tasks=memory.tasks + tunes), features)

    def unlearn(self, state: LearnerState, rows: Rows) -> Any:
        features, memory = features_of(state.memory.backbone, rows.inputs), state.memory
        for name, group in rows.groups().items():
            memory = memory.without(state.relations.index(name), features[group])
        return replace(memory, anchors=tuple(e for e in memory.anchors if e not in rows.examples))

    def positions(self, featurizer: Featurizer, state: LearnerState) -> Tensor:
        return state.memory.subspace.project(state.memory.statistics.means).cpu()

    def keep(self, state: LearnerState, labels: Sequence[int]) -> Learned:
        memory = state.memory.kept(labels, [state.relations[label] for label in labels])
        return around(memory, super().keep(state, labels).network)

    def pack(self, memory: FeatureMemory) -> tuple[dict[str, Any], Tensors]:
        return memory.pack()

    def unpack(self, start: Learned, description: dict[str, Any], tensors: Tensors) -> Learned:
        return around(start.memory.restored(description, tensors), start.network)


def around(memory: FeatureMemory, network: Any) -> Learned:
    """The `network`, scoring with this `memory`."""
    return Learned(replace(network, backbone=memory.backbone, memory=memory), memory)
