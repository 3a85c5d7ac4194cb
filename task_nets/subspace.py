"""The few whitened directions in which the relations differ. The funnel works in these."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn import functional

from .statistics import Statistics

SHRINKAGE = 0.05
# The relations' means count this much more than the spread around them.
MEAN_WEIGHT = 3.0
ITERATIONS = 3


@dataclass(frozen=True)
class Subspace:
    """`centre` is (width,) and `basis` (width, size). The shared covariance becomes about I."""

    centre: Tensor
    basis: Tensor

    def project(self, features: Tensor) -> Tensor:
        """(..., width) -> (..., size)."""
        return (features.to(self.centre.device) - self.centre) @ self.basis


@dataclass(frozen=True)
class Projection:
    """What no action changes about some rows: their `coordinates`, (rows, size), and their logits
    under the `teacher` and the `prototypes`. What a network lacks has no columns.
    """

    coordinates: Tensor
    teacher: Tensor
    prototypes: Tensor

    def __len__(self) -> int:
        return len(self.coordinates)

    def __getitem__(self, rows: slice) -> "Projection":
        return Projection(*(part[rows] for part in self.parts()))

    def parts(self) -> tuple[Tensor, ...]:
        return self.coordinates, self.teacher, self.prototypes


def fit_subspace(
    statistics: Statistics, size: int, previous: Subspace | None, device: torch.device
) -> Subspace:
    """The main axes of the whitened summaries, turned to face the way that `previous` did.

    Any rotation of them would do as well, and this one lets the funnel's weights carry over.
    """
    centre = statistics.means.mean(dim=0)
    spread = torch.cat(
        [
            part
            for each in statistics.summaries
            for part in (
                MEAN_WEIGHT * (each.mean - centre)[None],
                (each.centroids - each.mean) * each.shares.sqrt()[:, None],
                each.directions,
            )
        ]
    ).to(device)
    factor = statistics.factor(SHRINKAGE).to(device)

    count = min(size, *spread.shape)
    axes = torch.randn(len(centre), count, generator=torch.Generator().manual_seed(0)).to(device)
    for _ in range(ITERATIONS):  # subspace iteration, which never whitens all of `spread`
        pulled = spread.T @ (spread @ solve_triangular(factor.T, axes, upper=True))
        axes = torch.linalg.qr(solve_triangular(factor, pulled, upper=False)).Q
    basis = functional.pad(solve_triangular(factor.T, axes, upper=True), (0, size - count))
    if previous is not None:
        axes = functional.pad(axes, (0, size - count))
        left, _, right = torch.linalg.svd((axes.T @ (factor.T @ previous.basis)).double())
        basis = basis @ (left @ right).float()
    return Subspace(centre.to(device), basis)
