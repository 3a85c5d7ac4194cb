"""The closed-form classifier that the funnel learns from, within the subspace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...tensors import Tensors
from .replay import Replay, inflation
from .statistics import Statistics

# Student's t, since a relation's stray rows lie much further out than a Gaussian's would.
FREEDOM = 30.0
# The variance that all relations share. Scarce rows raise it.
VARIANCE = 1.25
# A relation's own spread shrinks toward nothing as if this many rows had shown none.
PRIOR_ROWS = 100
# A wide relation pays this share of its log-volume.
VOLUME_SHARE = 0.7
# Scarce rows move weight from the densities to the discriminant, which needs only the means.
DENSITY_WEIGHT, DISCRIMINANT_WEIGHT = 0.1, 0.05
# A funnel falls behind its teacher past so many relations, and the odds of the teacher's share
# then grow in proportion.
FUNNEL_RELATIONS = 100


@dataclass(frozen=True)
class Teacher:
    """Each relation's log density under its own spread, plus a linear discriminant.

    Per relation: its `means` (size,), the `axes` (rank, size) along which its rows may stray at
    less cost, and its log `volumes`. `weights` are the densities' and the discriminant's.
    `inflation` is a number, and so is `share`, the teacher's part in the network's scores.

    Relations added without training come later, and are unknown to it.
    """

    means: Tensor
    axes: Tensor
    volumes: Tensor
    weights: Tensor
    inflation: Tensor
    share: Tensor

    @classmethod
    def of(cls, statistics: Statistics, replay: Replay, means: Tensor, share: float) -> "Teacher":
        """The covariance is the shared one plus that of the centroids and directions."""
        shares = pad_sequence([each.shares for each in statistics.summaries], batch_first=True)
        around = (replay.centroids - means[:, None]) * shares.sqrt()[..., None].to(means)
        rows, inflated = statistics.rows.to(means), inflation(statistics)
        trust = rows / (rows + PRIOR_ROWS) / (VARIANCE * inflated)
        spread = torch.cat([around, replay.directions], dim=1) * trust.sqrt()[:, None, None]
        # Woodbury's identity: only a matrix of the spread's rank is inverted.
        factor = torch.linalg.cholesky(spread @ spread.mT + torch.eye(spread.shape[1]).to(means))
        axes = torch.linalg.solve_triangular(factor, spread, upper=False).contiguous()
        volumes = factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)
        weights = (DENSITY_WEIGHT / inflated, DISCRIMINANT_WEIGHT * (inflated - 1))
        raised = share * max(1, len(means) / FUNNEL_RELATIONS)
        share = raised / (raised + 1 - share)
        return cls(means, axes, volumes, *map(means.new_tensor, (weights, inflated, share)))

    @classmethod
    def empty(cls, device: torch.device) -> "Teacher":
        shapes = [(0, 0), (0, 0, 0), (0,), (2,), (), ()]
        return cls(*(torch.zeros(shape, device=device) for shape in shapes))

    def votes(self, projected: Tensor) -> Tensor:
        """`logits`, or no columns where it has no share in the scores."""
        return self.logits(projected) if self.share else projected.new_empty(len(projected), 0)

    def logits(self, projected: Tensor) -> Tensor:
        """(rows, size) -> (rows, relations)."""
        along = (projected @ self.axes.flatten(0, 1).T).view(len(projected), *self.axes.shape[:2])
        along -= (self.axes @ self.means[..., None])[..., 0]
        plain = torch.cdist(projected, self.means).square()
        distances = (plain - along.square_().sum(dim=2)).clamp(min=0)
        tails = (distances / (VARIANCE * self.inflation * FREEDOM)).log1p()
        densities = 0.5 * (FREEDOM + projected.shape[1]) * tails + VOLUME_SHARE * self.volumes
        return -self.weights[0] * densities - self.weights[1] * plain / 2

    def kept(self, labels: Sequence[int]) -> "Teacher":
        known = [label for label in labels if label < len(self.means)]
        return replace(
            self, means=self.means[known], axes=self.axes[known], volumes=self.volumes[known]
        )

    def saved(self) -> Tensors:
        shape = {"means": self.means, "axes": self.axes, "volumes": self.volumes}
        return shape | {"weights": self.weights, "inflation": self.inflation, "share": self.share}

    @classmethod
    def restored(cls, saved: Tensors) -> "Teacher":
        names = ("means", "axes", "volumes", "weights", "inflation", "share")
        return cls(*(saved[name] for name in names))
