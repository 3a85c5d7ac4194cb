"""All that the closed-form strategy knows: statistics, support points, and the weights fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from ....corpora import is_negative
from ...tensors import Tensors, nested, within
from ..statistics.drift import Drift
from ..statistics.memory import FeatureMemory
from .kernel import Points
from .novelty import Novelty
from .support import Support

# A few rows cover little of their relation, and the negatives would outvote it everywhere else.
# So its votes grow by this share over the root of their number.
SCARCE_GAIN = 2.0


def _none() -> Tensor:
    return torch.zeros(0)


@dataclass(frozen=True)
class KernelMemory(FeatureMemory):
    """Per relation, its `support` and whether it is the `negative` class.

    `weights` turn kernel values into votes. Where there is a first stage, `first_weights` do so
    from the features that need no prompt, which `unprompted` marks, (width,).
    """

    support: tuple[Support, ...] = ()
    negative: Tensor = field(default_factory=_none)
    unprompted: Tensor | None = None
    weights: Tensor = field(default_factory=_none)
    first_weights: Tensor = field(default_factory=_none)
    novelty: Novelty = field(default_factory=lambda: Novelty(_none(), _none(), _none()))

    @property
    def has_negatives(self) -> bool:
        return bool(self.negative.any() and not self.negative.all())

    @cached_property
    def points(self) -> Points:
        everything = torch.ones(len(self.statistics.scatter), device=self.backbone.device)
        return Points.of(self.support, self.statistics, self.negative, everything)

    @cached_property
    def first_points(self) -> Points:
        assert self.unprompted is not None
        return Points.of(self.support, self.statistics, self.negative, self.unprompted)

    def fitted(self) -> Self:
        rows = self.statistics.rows
        # Only where most pairs are negative do their prompts take most of the time.
        first = self.has_negatives and 2 * rows[self.negative].sum() >= rows.sum()
        first = first and self.unprompted is not None
        gain = 1 + self.has_negatives * SCARCE_GAIN / rows.sqrt()
        gain = gain.to(self.backbone.device)
        first_weights = gain * self.first_points.fit(self.negative) if first else _none()
        weights = gain * self.points.fit(self.negative)
        fitted = replace(self, weights=weights, first_weights=first_weights)
        vars(fitted)["points"] = self.points
        return fitted

    def moved(self, drift: Drift) -> Self:
        support = tuple(replace(each, points=drift.moved(each.points)) for each in self.support)
        return replace(super().moved(drift), support=support)

    def without(self, label: int, features: Tensor) -> Self:
        support = list(self.support)
        support[label] = support[label].without(features)
        return replace(super().without(label, features), support=tuple(support))

    def kept(self, labels: Sequence[int], names: Sequence[str]) -> Self:
        support, negative = tuple(self.support[i] for i in labels), self.negative[list(labels)]
        novelty = replace(self.novelty, means=self.novelty.means[list(labels)])
        kept = super().kept(labels, names)
        return replace(kept, support=support, negative=negative, novelty=novelty).fitted()

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        description, tensors = super().pack()
        parts = {f"support.{label}": each.saved() for label, each in enumerate(self.support)}
        parts["kernel"] = {"weights": self.weights, "first_weights": self.first_weights}
        return description, tensors | nested(parts | {"novelty": self.novelty.saved()})

    def restored(self, description: dict[str, Any], tensors: Tensors) -> Self:
        relations, device = description["relations"], self.backbone.device
        keys = (f"support.{label}" for label in range(len(relations)))
        weights, novelty = within(tensors, "kernel"), within(tensors, "novelty")
        return replace(
            super().restored(description, tensors),
            support=tuple(Support(tensors[f"{k}.points"], tensors[f"{k}.sizes"]) for k in keys),
            negative=torch.tensor(list(map(is_negative, relations))),
            weights=weights["weights"].to(device),
            first_weights=weights["first_weights"].to(device),
            novelty=Novelty(*(novelty[name].to(device) for name in ("centre", "means", "sketch"))),
        )
