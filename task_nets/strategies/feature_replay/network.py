"""Feature replay's task network: the funnel works in the subspace, beside closed-form scores."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...encoders.inputs import Inputs
from ...network.task_network import TaskNetwork, in_batches
from ..statistics.memory import FeatureMemory


@dataclass(frozen=True)
class Projected:
    """What no action changes about some rows: their `coordinates`, (rows, size), and their logits
    under the `teacher` and the `few_shot` scorer, for the relations that each has a say in.
    """

    coordinates: Tensor
    teacher: Tensor
    few_shot: Tensor

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, rows: slice) -> Projected:
        return Projected(*(part[rows] for part in self.parts()))

    def parts(self) -> tuple[Tensor, ...]:
        return self.coordinates, self.teacher, self.few_shot


@dataclass(frozen=True)
class ReplayNetwork(TaskNetwork):
    memory: FeatureMemory

    def precomputed(self, inputs: Inputs) -> Any:
        if not self.funnel.trained or not len(inputs):
            return inputs
        return Projected(*in_batches(inputs, lambda b: self._projected(b).parts(), self.device))

    def precomputes_like(self, other: TaskNetwork) -> bool:
        return isinstance(other, ReplayNetwork) and other.memory is self.memory

    def _projected(self, batch: Inputs | Projected) -> Projected:
        if isinstance(batch, Projected):
            return batch
        memory, features = self.memory, self.backbone.features(batch)
        coordinates = memory.subspace.project(features).float()
        with torch.autocast(self.device.type, enabled=False):
            teacher = memory.densities.votes(coordinates)
            return Projected(coordinates, teacher, memory.few_shot.logits(features))

    def _scores(self, batch: Inputs | Projected) -> Tensor:
        batch, few_shot = self._projected(batch), self.memory.few_shot
        if few_shot.small.all():
            return batch.few_shot
        scores = self.logits(batch.coordinates)
        scores[:, : batch.teacher.shape[1]].lerp_(batch.teacher, self.memory.densities.share)
        scores += self.classifier.logit_adjustment
        return few_shot.merged(batch.few_shot, scores)

    def _embed(self, batch: Inputs | Projected) -> Tensor:
        if isinstance(batch, Projected):
            return self.funnel(batch.coordinates).float()
        features = self.backbone.features(batch)
        if not self.funnel.trained:
            return features
        return self.funnel(self.memory.subspace.project(features)).float()
