"""How likely a row is under each relation's own spread, in closed form, within the subspace."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .replay import Replay, inflation
from .statistics import Statistics

# Student's t, since a relation's stray rows lie much further out than a Gaussian's would.
FREEDOM = 30.0
# The variance that all relations share, and the scores' weight. Scarce rows raise the one and
# lower the other.
VARIANCE, WEIGHT = 1.25, 0.2
# A relation's own spread shrinks toward nothing as if this many rows had shown none.
PRIOR_ROWS = 100
# A wide relation pays this share of its log-volume.
VOLUME_SHARE = 0.7


@dataclass(frozen=True)
class Densities:
    """Per relation: its `means` (size,), the `axes` (rank, size) along which its rows may stray
    at less cost, and its log `volumes`. `inflation` is a number.

    Relations added without training come later, and have none.
    """

    means: Tensor
    axes: Tensor
    volumes: Tensor
    inflation: Tensor

    @classmethod
    def of(cls, statistics: Statistics, replay: Replay, means: Tensor) -> "Densities":
        """The covariance is the shared one plus that of the centroids and directions."""
        shares = pad_sequence([each.shares for each in statistics.summaries], batch_first=True)
        around = (replay.centroids - means[:, None]) * shares.sqrt()[..., None].to(means)
        rows, inflated = statistics.rows.to(means), means.new_tensor(inflation(statistics))
        trust = rows / (rows + PRIOR_ROWS) / (VARIANCE * inflated)
        spread = torch.cat([around, replay.directions], dim=1) * trust.sqrt()[:, None, None]
        # Woodbury's identity: only a matrix of the spread's rank is inverted.
        factor = torch.linalg.cholesky(spread @ spread.mT + torch.eye(spread.shape[1]).to(means))
        axes = torch.linalg.solve_triangular(factor, spread, upper=False).contiguous()
        return cls(means, axes, factor.diagonal(dim1=1, dim2=2).log().sum(dim=1), inflated)

    def scores(self, projected: Tensor) -> Tensor:
        """Weighted log densities, (rows, size) -> (rows, relations)."""
        along = (projected @ self.axes.flatten(0, 1).T).view(len(projected), *self.axes.shape[:2])
        along -= (self.axes @ self.means[..., None])[..., 0]
        distances = torch.cdist(projected, self.means).square() - along.square_().sum(dim=2)
        distances = distances.clamp(min=0) / (VARIANCE * self.inflation * FREEDOM)
        tails = 0.5 * (FREEDOM + projected.shape[1]) * distances.log1p()
        return -WEIGHT / self.inflation * (tails + VOLUME_SHARE * self.volumes)

    def kept(self, labels: Sequence[int]) -> "Densities":
        known = [label for label in labels if label < len(self.means)]
        return Densities(self.means[known], self.axes[known], self.volumes[known], self.inflation)
