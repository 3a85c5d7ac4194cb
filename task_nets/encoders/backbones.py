"""The part of a task network that turns a featurizer's inputs into features."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..hardware import send
from ..tensors import Tensors
from .inputs import WithFeatures
from .stack import Stack


@dataclass(frozen=True)
class Backbone:
    """A frozen encoder, whose inputs already are the features."""

    device: torch.device

    def features(self, inputs: Any, generator: torch.Generator | None = None) -> Tensor:
        """(rows, width). Sentences are best given longest first. Dropout needs a generator."""
        return send(inputs, self.device).float()

    def built(self, trains: bool) -> Backbone:
        """The next task's. This one is left as it is."""
        return self

    def parameters(self) -> list[nn.Parameter]:
        """Those that train together with the funnel."""
        return []

    def matrices(self) -> list[Tensor]:
        """The large ones among them."""
        return []

    def weights(self) -> int:
        """How many numbers the linear layers have that train together with the funnel."""
        return 0

    def describe(self) -> str:
        return "frozen"

    def saved(self) -> Tensors:
        return {}


@dataclass(frozen=True)
class _WithStack(Backbone):
    stack: Stack

    def describe(self) -> str:
        return f"top {len(self.stack.layers)} layers train"

    def saved(self) -> Tensors:
        return self.stack.saved()


@dataclass(frozen=True)
class TrainedBackbone(_WithStack):
    """The encoder's top layers, which train together with the funnel."""

    def features(self, inputs: Any, generator: torch.Generator | None = None) -> Tensor:
        return self.stack(inputs, generator).flatten(1)

    def built(self, trains: bool) -> Backbone:
        return TrainedBackbone(self.device, copy.deepcopy(self.stack).requires_grad_(trains))

    def parameters(self) -> list[nn.Parameter]:
        return [each for each in self.stack.parameters() if each.requires_grad]

    def matrices(self) -> list[Tensor]:
        return [each for each in self.stack.matrices() if each.requires_grad]

    def weights(self) -> int:
        return sum(each.numel() for each in self.stack.layers.parameters() if each.dim() == 2)


@dataclass(frozen=True)
class TunedBackbone(_WithStack):
    """A copy of the top layers beside the frozen features. It trains on its own, beforehand."""

    def features(
        self, inputs: Sequence[WithFeatures], generator: torch.Generator | None = None
    ) -> Tensor:
        tuned = self.stack([each.tokens for each in inputs], generator).flatten(1)
        with torch.autocast(self.device.type, enabled=False):
            frozen = torch.stack([each.features for each in inputs])
            return torch.cat([send(frozen, self.device).float(), tuned], dim=1)
