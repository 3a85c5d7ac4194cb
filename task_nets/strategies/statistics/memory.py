"""The statistics of the features, and what follows from them. No action and no seed changes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from ....corpora import Example
from ...encoders.backbones import Backbone
from ...encoders.projection import Projection
from ...network.task_network import in_batches
from ...tensors import Tensors, nested, within
from ..sentences import listed, unlisted
from .densities import Densities
from .drift import Drift
from .few_shot import FewShotScorer
from .statistics import Statistics


@dataclass(frozen=True)
class FeatureMemory:
    """The `statistics` of the `backbone`'s features, and what follows from them in closed form.

    The `subspace` has no axes, and the `densities` no relations, until a relation is large enough
    for them. `anchors` are the sentences that show how tuning moves the features.
    """

    backbone: Backbone
    statistics: Statistics
    subspace: Projection
    densities: Densities
    few_shot: FewShotScorer
    anchors: tuple[Example, ...] = ()
    tasks: int = 0

    @classmethod
    def empty(cls, backbone: Backbone, width: int) -> Self:
        zeros = torch.zeros(width, 0, device=backbone.device)
        few_shot = FewShotScorer.idle(0, width, backbone.device)
        subspace, densities = Projection(zeros.sum(dim=1), zeros), Densities.empty(backbone.device)
        return cls(backbone, Statistics.empty(width), subspace, densities, few_shot)

    @cached_property
    def centroids(self) -> Tensor:
        """Those of all relations, in the subspace once it has axes, (centroids, size)."""
        centroids = torch.cat([each.centroids for each in self.statistics.summaries])
        if not self.subspace.size:
            return centroids.float()
        return in_batches(centroids, lambda b: [self.subspace.project(b)], self.backbone.device)[0]

    def moved(self, drift: Drift) -> Self:
        return replace(self, statistics=drift.applied(self.statistics))

    def without(self, label: int, features: Tensor) -> Self:
        """Without some rows of one relation, (rows, width). Nothing is fitted again."""
        return replace(self, statistics=self.statistics.without(label, features))

    def kept(self, labels: Sequence[int], names: Sequence[str]) -> Self:
        statistics, small = self.statistics.kept(labels), self.few_shot.small.cpu()[list(labels)]
        return replace(
            self,
            statistics=statistics,
            densities=self.densities.kept(labels),
            few_shot=FewShotScorer.fit(statistics, small, self.backbone.device),
            anchors=tuple(each for each in self.anchors if each.relation in names),
        )

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        parts = {"subspace": self.subspace, "teacher": self.densities, "prototypes": self.few_shot}
        tensors = nested({name: part.saved() for name, part in parts.items()})
        description = {"anchors": listed(self.anchors), "freedom": self.statistics.freedom}
        return description, tensors | self.statistics.saved()

    def restored(self, description: dict[str, Any], tensors: Tensors) -> Self:
        """This empty memory, filled. A part that was not saved stays empty."""
        device, count = self.backbone.device, len(description["relations"])

        def part(name: str, empty: Any) -> Any:
            saved = {key: tensor.to(device) for key, tensor in within(tensors, name).items()}
            return empty.restored(saved) if saved else empty

        width = len(self.statistics.scatter)
        return replace(
            self,
            statistics=Statistics.restored(tensors, count, width, description["freedom"]),
            subspace=part("subspace", self.subspace),
            densities=part("teacher", self.densities),
            few_shot=part("prototypes", FewShotScorer.idle(count, width, device)),
            anchors=unlisted(description.get("anchors", ())),
            tasks=description["tasks"],
        )
