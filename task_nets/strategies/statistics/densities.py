"""A closed-form classifier within the subspace: one density for each relation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...encoders.projection import Projection
from ...tensors import Tensors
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
ADJUSTMENT = 16.0


def inflation(statistics: Statistics) -> float:
    """Future rows stray further than those that the subspace was fitted to, if those were few."""
    return min(2.0, 1 + 1.5 * statistics.scarcity)


def logit_adjustment(statistics: Statistics, negative: Tensor) -> Tensor:
    """Logits that make up for few rows, (relations,).

    A relation's own rows fit its summary better than its future rows will, by more the fewer
    rows it had. Without these, a relation with 20 rows is drowned by those with 400.

    The `negative` class is the exception. It has more rows because it is more common, so it
    starts level with the others, plus a quarter of the log of how many times as many it has.
    More would be too much for a class whose rows already spread over all the others.
    """
    rows = statistics.rows.float()
    raised = ADJUSTMENT / inflation(statistics) ** 2 / rows.sqrt()
    if not negative.all():
        commonness = (rows[negative] / rows[~negative].mean()).log()
        raised[negative] = raised[~negative].median() + commonness / 4
    return raised


def projected_summaries(statistics: Statistics, subspace: Projection) -> tuple[Tensor, ...]:
    """Per relation, padded with zeros: centroids (k, size), shares (k,), directions (r, size)."""
    summaries, device = statistics.summaries, subspace.basis.device
    centroids, directions = map(
        list, zip(*(each.projected(subspace) for each in summaries), strict=True)
    )
    shares = [each.shares.to(device) for each in summaries]
    return tuple(pad_sequence(each, batch_first=True) for each in (centroids, shares, directions))


@dataclass(frozen=True)
class Densities:
    """Each relation's log density under its own spread, plus a linear discriminant.

    Per relation: its `means` (size,), the `axes` (rank, size) along which its rows may stray at
    less cost, and its log `volumes`. `weights` are the densities' and the discriminant's.
    `inflation` is a number, and so is `share`, their part in the scores beside a funnel's.

    Relations added without training come later, and are unknown to it.
    """

    means: Tensor
    axes: Tensor
    volumes: Tensor
    weights: Tensor
    inflation: Tensor
    share: Tensor

    @classmethod
    def of(cls, statistics: Statistics, subspace: Projection, share: float = 1.0) -> Densities:
        """The covariance is the shared one plus that of the centroids and directions."""
        centroids, shares, directions = projected_summaries(statistics, subspace)
        means = subspace.project(statistics.means)
        around = (centroids - means[:, None]) * shares.sqrt()[..., None]
        rows, inflated = statistics.rows.to(means), inflation(statistics)
        trust = rows / (rows + PRIOR_ROWS) / (VARIANCE * inflated)
        spread = torch.cat([around, directions], dim=1) * trust.sqrt()[:, None, None]
        # Woodbury's identity: only a matrix of the spread's rank is inverted.
        factor = torch.linalg.cholesky(spread @ spread.mT + torch.eye(spread.shape[1]).to(means))
        axes = torch.linalg.solve_triangular(factor, spread, upper=False).contiguous()
        volumes = factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)
        weights = (DENSITY_WEIGHT / inflated, DISCRIMINANT_WEIGHT * (inflated - 1))
        raised = share * max(1, len(means) / FUNNEL_RELATIONS)
        share = raised / (raised + 1 - share)
        return cls(means, axes, volumes, *map(means.new_tensor, (weights, inflated, share)))

    @classmethod
    def empty(cls, device: torch.device) -> Densities:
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

    def kept(self, labels: Sequence[int]) -> Densities:
        known = [label for label in labels if label < len(self.means)]
        return replace(
            self, means=self.means[known], axes=self.axes[known], volumes=self.volumes[known]
        )

    def saved(self) -> Tensors:
        shape = {"means": self.means, "axes": self.axes, "volumes": self.volumes}
        return shape | {"weights": self.weights, "inflation": self.inflation, "share": self.share}

    @classmethod
    def restored(cls, saved: Tensors) -> Densities:
        names = ("means", "axes", "volumes", "weights", "inflation", "share")
        return cls(*(saved[name] for name in names))
