"""DCREN's way of learning a task, and plain experience replay as a baseline."""

import math
import random
from dataclasses import dataclass

import torch
from torch import Tensor

from ...encoders.rows import Rows
from ...network.row_training import cross_entropy, train_on_rows
from ...network.training import Effort
from ...settings import RATE, SWITCH, setting, whole
from ..clustering import k_means
from ..fine_tuning import FineTuning
from ..strategy import Learned, TrainingTask
from .augmentation import augmented
from .exemplars import KeepsExemplars


@dataclass(frozen=True)
class ExemplarReplay(KeepsExemplars, name="exemplar-replay"):
    """Eq. 8 on the task's rows, then the choice of its typical sentences, then Eq. 9."""

    epochs: int = setting("epochs", 10, whole(1))
    replay_epochs: int = setting("replay_epochs", 10, whole(1))
    batch_size: int = setting("batch_size", 16, whole(1))
    learning_rate: float = setting("learning_rate", 1e-5, RATE)
    classifier_learning_rate: float = setting("classifier_learning_rate", 1e-3, RATE)
    augment: bool = setting("augment", False, SWITCH)

    def rows_trained(self, new: int, relations: int) -> int:
        replayed = relations * self.exemplars * (4 if self.augment else 1)
        return new * self.epochs + replayed * self.replay_epochs

    def train(self, task: TrainingTask) -> Learned:
        network, featurizer, generator = task.build(), task.featurizer, task.generator
        rates = network.rates(self.classifier_learning_rate, self.learning_rate, self.learning_rate)

        def train(rows: Rows, epochs: int) -> Effort:
            loss, size = cross_entropy(rows.labels(task.relations)), self.batch_size
            return train_on_rows(network, rows.inputs, loss, rates, epochs, size, generator)

        def choose(rows: Rows) -> list[int]:
            embedded, groups = network.embed(rows.inputs), rows.groups().values()
            return [group[i] for group in groups for i in typical(embedded[group], self.exemplars)]

        loss, macs = train(task.prepared, self.epochs)
        memory = task.previous.memory.renewed(featurizer, task.prepared, choose)
        replayed = memory.rows(featurizer)
        if self.augment:
            extra = augmented(replayed.examples, random.Random(generator.initial_seed()))
            replayed += Rows(tuple(extra), featurizer.encode(featurizer.tokenize(extra)))
        macs += train(replayed, self.replay_epochs).macs
        return Learned(network, memory, Effort(loss, macs))


@dataclass(frozen=True)
class ExperienceReplay(KeepsExemplars, FineTuning, name="experience-replay"):
    """Keeps random sentences, and mixes as many replayed rows as new ones into each epoch."""

    def train(self, task: TrainingTask) -> Learned:
        rows, memory = task.prepared, task.previous.memory
        chance, old = random.Random(task.generator.initial_seed()), memory.rows(task.featurizer)

        def choose(candidates: Rows) -> list[int]:
            groups = candidates.groups().values()
            return [i for g in groups for i in chance.sample(g, min(self.exemplars, len(g)))]

        replayed = old.take([*range(len(old))] * math.ceil(len(rows) / max(len(old), 1)))
        learned = self._fitted(task, rows + replayed)
        return learned._replace(memory=memory.renewed(task.featurizer, rows, choose))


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
