"""What the statistics keep of one relation's rows."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from ...encoders.projection import Projection
from ...tensors import Tensors
from ..clustering import k_means

ROWS_PER_CENTROID = 10
# At most this many rows, evenly spaced, find the main axes.
SAMPLE_ROWS = 1024
# So few axes of so many rows are found in a sketch of the rows, at a fifth of the cost.
SKETCHED_AXES, SKETCHED_FROM_ROWS, SKETCH_ROWS = 16, 256, 24


@dataclass(frozen=True)
class Summary:
    """A mixture around `centroids`, (k, width), of `sizes` rows each, (k,).

    `directions`, (r, width), are the main axes of the rows around their centroids, each as long
    as the standard deviation along it. Both are kept in 16 bits, on the host.
    """

    centroids: Tensor
    sizes: Tensor
    directions: Tensor
    _projected: list[tuple[Projection, Tensor, Tensor]] = field(
        default_factory=list, init=False, compare=False, repr=False
    )

    @cached_property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def shares(self) -> Tensor:
        return self.sizes / self.sizes.sum()

    @cached_property
    def mean(self) -> Tensor:
        return self.shares @ self.centroids.float()

    def projected(self, subspace: Projection) -> tuple[Tensor, Tensor]:
        """The centroids and the directions. Those in the last `subspace` asked for are kept."""
        if not self._projected or self._projected[0][0] is not subspace:
            directions = self.directions.to(subspace.basis.device).float() @ subspace.basis
            self._projected[:] = [(subspace, subspace.project(self.centroids), directions)]
        return self._projected[0][1:]

    def saved(self) -> Tensors:
        return {"centroids": self.centroids, "sizes": self.sizes, "directions": self.directions}

    @classmethod
    def restored(cls, saved: Tensors) -> Summary:
        return cls(saved["centroids"], saved["sizes"], saved["directions"])


def summarize(
    features: Tensor, earlier: Summary | None, centroids: int, directions: int
) -> Summary:
    """Summarize a relation's rows, (rows, width), together with its `earlier` summary."""
    points, weights = features.float(), torch.ones(len(features))
    carried = points[:0]
    if earlier is not None:
        points = torch.cat([earlier.centroids.float(), points])
        weights = torch.cat([earlier.sizes.float(), weights])
        carried = earlier.directions.float() * earlier.rows**0.5
    rows = int(weights.sum())
    owners = _clusters(points, weights, min(centroids, rows // ROWS_PER_CENTROID))
    members = torch.nn.functional.one_hot(owners).T * weights
    sizes = members.sum(dim=1)
    centres = members @ points / sizes[:, None]

    residuals = torch.cat([carried, (points - centres[owners]) * weights.sqrt()[:, None]])
    axes = main_axes(residuals, min(directions, rows - len(sizes)))
    deviations = (residuals @ axes.T).norm(dim=0) / rows**0.5
    return Summary(centres.half(), sizes.long(), (axes * deviations[:, None]).half())


def unpooled(means: Tensor, sizes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Clusters' `means` and `sizes`, once each row has left the nearest. The last row stays."""
    points, sizes = means.to(torch.float32, copy=True), sizes.clone()
    for row in rows[: int(sizes.sum()) - 1].float():
        distances = (points - row).square().sum(dim=1).masked_fill(sizes == 0, math.inf)
        sizes[nearest := distances.argmin()] -= 1
        points[nearest] += (points[nearest] - row) / sizes[nearest].clamp(min=1)
    return points[sizes > 0].half(), sizes[sizes > 0]


def main_axes(rows: Tensor, count: int) -> Tensor:
    """Up to `count` orthonormal directions of greatest scatter, (count, width)."""
    if not count:
        return rows[:0]
    rows = rows[:: math.ceil(len(rows) / SAMPLE_ROWS)]
    if count <= SKETCHED_AXES and len(rows) >= SKETCHED_FROM_ROWS:
        mix = torch.randn(len(rows), SKETCH_ROWS, generator=torch.Generator().manual_seed(0))
        for _ in range(2):
            mix = torch.linalg.qr(rows @ (mix.T @ rows).T).Q
        rows = mix.T @ rows
    values, vectors = torch.linalg.eigh((rows @ rows.T).double())
    values, vectors = values.flip(0)[:count], vectors.flip(1)[:, :count]
    real = values > 1e-5 * values[:1].clamp(min=1.0)
    return (vectors[:, real] / values[real].sqrt()).float().T @ rows


def _clusters(points: Tensor, weights: Tensor, count: int) -> Tensor:
    """Each point's k-means cluster, numbered from 0. None weighs under `ROWS_PER_CENTROID`."""
    if count < 2:
        return torch.zeros(len(points), dtype=torch.long)
    # Distances within the main axes rank the same, at a fraction of the cost.
    centred = points - points.mean(dim=0)
    reduced = torch.cat([centred @ main_axes(centred, 64).T, points.new_zeros(len(points), 1)], 1)
    distances = torch.cdist(reduced, k_means(reduced, count, weights))
    while True:
        owners = distances.argmin(dim=1)
        sizes = torch.bincount(owners, weights, minlength=distances.shape[1])
        if sizes.min() >= ROWS_PER_CENTROID:
            return owners
        distances = distances[:, torch.arange(len(sizes)) != sizes.argmin()]
