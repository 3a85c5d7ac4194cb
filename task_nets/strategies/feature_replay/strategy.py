"""Feature replay: the strategy of `search`. docs/recipes.md explains it."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ....corpora import is_negative
from ...encoders.featurizer import Featurizer
from ...encoders.rows import Rows
from ...settings import RATE, SHARE, setting, whole
from ..state import LearnerState
from ..statistics.densities import Densities, logit_adjustment
from ..statistics.few_shot import FewShotScorer, small_relations
from ..statistics.memory import FeatureMemory
from ..statistics.strategy import KeepsStatistics, around
from ..statistics.subspace import fit_subspace
from ..strategy import Learned, MakeFunnel, TrainingTask
from .network import Projected, ReplayNetwork
from .replay import Replay
from .replay_set import ReplaySet

# A batch has at most so many rows for each relation.
ROWS_PER_RELATION = 8
# `steps` are for a task of up to so many relations. A larger one gets more.
RELATIONS_PER_TASK = 8
# So many replayed rows of each relation tell how well it is retained.
CHECKED_ROWS = 100


@dataclass(frozen=True)
class Stored:
    """A task of only small relations. It changes the memory, and trains nothing."""

    memory: FeatureMemory


@dataclass(frozen=True)
class Replayed(Stored):
    """A task in which `new` relations brought enough rows to train on."""

    replay_set: ReplaySet
    logit_adjustment: Tensor
    new: int


@dataclass(frozen=True)
class FeatureReplay(KeepsStatistics, name="feature-replay"):
    """The funnel trains on rows drawn from the statistics, with their densities as its teacher."""

    centroids: int = setting("centroids", 10, whole(1))
    steps: int = setting("steps", 150, whole(1))
    batch_size: int = setting("batch_size", 512, whole(1))
    learning_rate: float = setting("learning_rate", 3e-3, RATE)
    classifier_learning_rate: float = setting("classifier_learning_rate", 3e-3, RATE)
    replay_rows: int = setting("replay_rows", 40_000, whole(1))
    real_share: float = setting("real_share", 0.3, SHARE)
    mixing: float = setting("mixing", 0.7, SHARE)
    teacher_share: float = setting("teacher_share", 0.4, SHARE)

    def start(self, featurizer: Featurizer, funnel: MakeFunnel) -> Learned:
        memory = FeatureMemory.empty(featurizer.backbone(), featurizer.width)
        network = ReplayNetwork.untrained(memory.backbone, funnel(self.subspace), memory)
        return Learned(network, memory)

    def prepare(
        self, featurizer: Featurizer, memory: FeatureMemory, rows: Rows, relations: tuple[str, ...]
    ) -> Stored:
        memory, features = self.counted(featurizer, memory, rows, relations, self.centroids)
        statistics, device = memory.statistics, featurizer.device
        small = small_relations(statistics.rows)
        trained = [label for label in features if not small[label]]
        if not trained:  # then no relation may count on training that it has not had
            small[: len(memory.few_shot.small)] = memory.few_shot.small.cpu()
        few_shot = FewShotScorer.fit(statistics, small, device)
        memory = replace(memory, few_shot=few_shot)
        if not trained:
            return Stored(memory)

        subspace = fit_subspace(statistics, self.subspace, device, memory.subspace)
        replay = Replay.of(statistics, subspace)
        teacher = Densities.of(statistics, subspace, self.teacher_share)
        adjustment = logit_adjustment(statistics, torch.tensor(list(map(is_negative, relations))))
        real = {label: subspace.project(features[label]) for label in trained}
        large = (~small).nonzero()[:, 0].to(device)
        replay_set = ReplaySet.of(
            replay, teacher, large, real, self.replay_rows, self.real_share, self.mixing
        )
        memory = replace(memory, subspace=subspace, densities=teacher)
        return Replayed(memory, replay_set, adjustment.to(device), len(trained))

    def train(self, task: TrainingTask) -> Learned:
        prepared, previous = task.prepared, task.previous.network
        if not isinstance(prepared, Replayed):
            classifier = previous.classifier.extended(len(task.relations))
            return around(prepared.memory, replace(previous, classifier=classifier))
        learned = around(prepared.memory, task.build())
        network, replay_set = learned.network, prepared.replay_set
        network.classifier.logit_adjustment = prepared.logit_adjustment
        size = min(self.batch_size, ROWS_PER_RELATION * len(replay_set.labels))
        steps = math.ceil(self.steps * max(1, prepared.new / RELATIONS_PER_TASK))
        rates = network.rates(self.classifier_learning_rate, self.learning_rate)
        return learned._replace(
            effort=replay_set.teach(network, rates, steps, size, task.generator)
        )

    def prototypes(self, featurizer: Featurizer, state: LearnerState) -> Tensor:
        summaries = state.memory.statistics.summaries
        embedded = state.memory.centroids
        if state.network.funnel.trained:
            embedded = state.network.embed(Projected(embedded, embedded[:, :0], embedded[:, :0]))
        groups = embedded.split([len(each.sizes) for each in summaries])
        return torch.stack([s.shares @ g for s, g in zip(summaries, groups, strict=True)])

    @torch.no_grad()
    def retained(self, featurizer: Featurizer, before: LearnerState, after: LearnerState) -> float:
        if after.actions is None:
            return 0.0
        memory, generator = after.memory, torch.Generator(featurizer.device).manual_seed(0)
        labels, total = (~memory.few_shot.small).nonzero()[:, 0], 0.0
        replay = Replay.of(memory.statistics, memory.subspace).of_labels(labels)
        for label, rows in zip(labels, replay.sample(CHECKED_ROWS, generator), strict=True):
            if label < len(before.relations):
                chosen = after.network.logits(rows)[:, labels].argmax(dim=1)
                total += float((labels[chosen] == label).float().mean())
        return total
