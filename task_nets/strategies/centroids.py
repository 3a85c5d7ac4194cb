"""Two strategies that keep only each relation's mean features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..encoders.featurizer import Featurizer
from ..encoders.rows import Rows
from ..network.classifier import Classifier
from ..network.funnel import Funnel
from ..network.task_network import features_of
from ..network.training import Effort, descend, rise_and_fall
from ..settings import RATE, SHARE, setting, whole
from ..tensors import Tensors, nested, within
from .state import LearnerState
from .strategy import FUNNEL_SETTINGS, Learned, MakeFunnel, Strategy, TrainingTask


@dataclass(frozen=True)
class Centroids:
    """Per relation, the `sums` of its features and of their `squares`, (relations, width), and
    its number of `rows`, (relations,). All are on the host.
    """

    sums: Tensor
    squares: Tensor
    rows: Tensor

    @property
    def means(self) -> Tensor:
        return self.sums / self.rows[:, None]

    @property
    def deviations(self) -> Tensor:
        """Of a row from its relation's mean, pooled over the relations, (width,)."""
        scatter = (self.squares - self.sums * self.means).sum(dim=0).clamp(min=0)
        return (scatter / (self.rows - 1).sum().clamp(min=1)).sqrt()

    def extended(
        self, features: Tensor, labels: Tensor, relations: int, sign: int = 1
    ) -> Centroids:
        def added(old: Tensor, new: Tensor) -> Tensor:
            room = old.new_zeros(relations - len(old), *old.shape[1:])
            return torch.cat([old, room]).index_add_(0, labels, new, alpha=sign)

        sums, squares = added(self.sums, features), added(self.squares, features.square())
        return Centroids(sums, squares, added(self.rows, torch.ones(len(labels))))


class NewRows(NamedTuple):
    """A task's `features`, (rows, width), and `labels`, and the `centroids` that include them."""

    centroids: Centroids
    features: Tensor
    labels: Tensor


@dataclass(frozen=True)
class KeepsCentroids(Strategy):
    """What strategies share whose memory is `Centroids`. The encoder stays frozen."""

    def unused(self, layers_train: bool) -> set[str]:
        return {"trainable_layers"}

    def start(self, featurizer: Featurizer, funnel: MakeFunnel) -> Learned:
        empty = torch.zeros(0, featurizer.width)
        memory = Centroids(empty, empty, torch.zeros(0))
        return super().start(featurizer, funnel)._replace(memory=memory)

    def prepare(
        self, featurizer: Featurizer, memory: Centroids, rows: Rows, relations: tuple[str, ...]
    ) -> NewRows:
        features, labels = features_of(featurizer.backbone(), rows.inputs), rows.labels(relations)
        return NewRows(memory.extended(features.float(), labels, len(relations)), features, labels)

    def prototypes(self, featurizer: Featurizer, state: LearnerState) -> Tensor:
        return state.network.embed(state.memory.means)

    def retained(self, featurizer: Featurizer, before: LearnerState, after: LearnerState) -> float:
        chosen = after.network.scores(before.memory.means).argmax(dim=1)
        return float((chosen == torch.arange(len(chosen))).sum())

    def unlearn(self, state: LearnerState, rows: Rows) -> Centroids:
        features = features_of(state.network.backbone, rows.inputs).float()
        return state.memory.extended(
            features, rows.labels(state.relations), len(state.relations), -1
        )

    def keep(self, state: LearnerState, labels: Sequence[int]) -> Learned:
        old, kept = state.memory, list(labels)
        memory = Centroids(old.sums[kept], old.squares[kept], old.rows[kept])
        return super().keep(state, labels)._replace(memory=memory)

    def pack(self, memory: Centroids) -> tuple[dict[str, Any], Tensors]:
        own = {"sums": memory.sums, "squares": memory.squares, "rows": memory.rows}
        return {}, nested({"centroids": own})

    def unpack(self, start: Learned, description: dict[str, Any], tensors: Tensors) -> Learned:
        own = within(tensors, "centroids")
        return start._replace(memory=Centroids(own["sums"], own["squares"], own["rows"]))


@dataclass(frozen=True)
class NearestMean(KeepsCentroids, name="nearest-mean"):
    """Nearest class mean. It has no funnel and trains nothing, so no action has any effect."""

    def unused(self, layers_train: bool) -> set[str]:
        return super().unused(layers_train) | FUNNEL_SETTINGS

    def start(self, featurizer: Featurizer, funnel: MakeFunnel) -> Learned:
        return super().start(featurizer, lambda inputs: Funnel(inputs, (), max_depth=1))

    def train(self, task: TrainingTask) -> Learned:
        centroids, network = task.prepared.centroids, task.previous.network
        # Half the squared distance, less what all relations share, scaled to suit a softmax.
        weight = centroids.means / centroids.sums.shape[1] ** 0.5
        bias = -(weight * centroids.means).sum(dim=1) / 2
        classifier = Classifier(weight, bias, torch.zeros_like(bias)).to(network.device)
        return Learned(replace(network, classifier=classifier), centroids)


@dataclass(frozen=True)
class CentroidReplay(KeepsCentroids, name="centroid-replay"):
    """Trains on each relation's mean plus shared noise. It has next to nothing to prepare."""

    steps: int = setting("steps", 20, whole(1))
    batch_size: int = setting("batch_size", 128, whole(1))
    learning_rate: float = setting("learning_rate", 2e-2, RATE)
    classifier_learning_rate: float = setting("classifier_learning_rate", 2e-2, RATE)
    real_share: float = setting("real_share", 0.5, SHARE)

    def train(self, task: TrainingTask) -> Learned:
        network, generator = task.build(), task.generator
        rows, labels = self._drawn(task.prepared, generator)
        rows, protected = network.funnel.past_protected(rows)

        def loss_of(batch: tuple[Tensor, Tensor]) -> Tensor:
            logits = network.classifier(network.funnel(batch[0], protected))
            return functional.cross_entropy(logits, batch[1])

        batches = zip(rows.split(self.batch_size), labels.split(self.batch_size), strict=True)
        rates = network.rates(self.classifier_learning_rate, self.learning_rate)
        loss = descend(rates, batches, loss_of, rise_and_fall(self.steps))
        return Learned(network, task.prepared.centroids, Effort(loss, network.macs(len(rows))))

    def _drawn(self, new: NewRows, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """The rows of all steps, (rows, width), and their labels, each about equally often."""
        device, count = generator.device, self.steps * self.batch_size
        means, own = new.centroids.means.to(device), new.labels.to(device)
        labels = torch.randint(len(means), (count,), generator=generator, device=device)
        noise = torch.randn(count, means.shape[1], generator=generator, device=device)
        rows = means[labels].addcmul_(noise, new.centroids.deviations.to(device))

        # A relation of this task has real rows, of which one is picked for each of its places.
        sizes = own.bincount(minlength=len(means))
        chance, pick = torch.rand(2, count, generator=generator, device=device)
        real = ((sizes[labels] > 0) & (chance < self.real_share)).nonzero()[:, 0]
        starts, sizes = (sizes.cumsum(dim=0) - sizes)[labels[real]], sizes[labels[real]]
        places = starts + (pick[real] * sizes).long().minimum(sizes - 1)
        rows[real] = new.features.to(device)[own.argsort(stable=True)[places]].float()
        return rows, labels
