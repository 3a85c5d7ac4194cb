"""A linear map from features to a few coordinates."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ..tensors import Tensors

# At most this many rows, evenly spaced, find the principal axes.
SAMPLE_ROWS = 8192
ITERATIONS = 4


@dataclass(frozen=True)
class Projection:
    """`centre` is (width,) and `basis` (width, size)."""

    centre: Tensor
    basis: Tensor

    @classmethod
    def principal(cls, features: Tensor, size: int) -> Self:
        """On the main axes of `features`, (rows, width), at a mean variance of 1."""
        sample = features[:: math.ceil(len(features) / SAMPLE_ROWS)].float()
        centre = sample.mean(dim=0)
        sample, shape = sample - centre, (len(centre), min(size, *sample.shape))
        axes = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        for _ in range(ITERATIONS):
            axes = torch.linalg.qr(sample.T @ (sample @ axes)).Q
        return cls(centre, axes / (sample @ axes).square().mean().sqrt().clamp(min=1e-6))

    @property
    def size(self) -> int:
        return self.basis.shape[1]

    def project(self, features: Tensor) -> Tensor:
        """(..., width) -> (..., size)."""
        return (features.to(self.centre.device) - self.centre) @ self.basis

    def saved(self) -> Tensors:
        return {"centre": self.centre, "basis": self.basis}

    @classmethod
    def restored(cls, saved: Tensors) -> Self:
        return cls(saved["centre"], saved["basis"])
