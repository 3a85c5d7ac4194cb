"""Statistical replay: rows drawn from the relations' summaries, within the subspace."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ...encoders.projection import Projection
from ..statistics.densities import inflation, projected_summaries
from ..statistics.statistics import Statistics

NOISE_POOL = 8192
# The drawn rows' shared noise is only this much of the covariance's: the centroids and directions
# hold the rest.
NOISE_SHARE = 0.7


@dataclass(frozen=True)
class Replay:
    """Per relation, padded with zeros: `centroids` (k, size), their cumulative `shares` (k,) and
    `directions` (r, size). `noise`, (pool, size), stands for the shared covariance.
    """

    centroids: Tensor
    shares: Tensor
    directions: Tensor
    noise: Tensor

    @classmethod
    def of(cls, statistics: Statistics, subspace: Projection) -> Replay:
        centroids, shares, directions = projected_summaries(statistics, subspace)
        shares, device = shares.cumsum(dim=1), subspace.basis.device
        shape = (NOISE_POOL, subspace.basis.shape[1])
        noise = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        return cls(
            centroids,
            shares / shares[:, -1:],
            directions,
            (NOISE_SHARE * inflation(statistics) * noise).to(device),
        )

    def of_labels(self, labels: Tensor) -> Replay:
        return Replay(
            self.centroids[labels], self.shares[labels], self.directions[labels], self.noise
        )

    def sample(self, rows: int, generator: torch.Generator) -> Tensor:
        """(relations, rows, size): a centroid, plus noise along the directions and shared noise."""
        shape, device = (len(self.shares), rows), self.shares.device
        chosen = torch.searchsorted(
            self.shares, torch.rand(shape, generator=generator, device=device)
        )
        chosen += self.centroids.shape[1] * torch.arange(shape[0], device=device)[:, None]
        centres = functional.embedding(chosen, self.centroids.flatten(0, 1))
        along = torch.randn(*shape, self.directions.shape[1], generator=generator, device=device)
        shared = torch.randint(len(self.noise), shape, generator=generator, device=device)
        return centres.add_(functional.embedding(shared, self.noise)).baddbmm_(
            along, self.directions
        )
