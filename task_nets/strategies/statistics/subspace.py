"""The few whitened directions in which the relations differ."""

import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn import functional

from ...encoders.bert.kernels import inner
from ...encoders.projection import Projection
from .statistics import Statistics

SHRINKAGE = 0.05
# The relations' means count this much more than the spread around them.
MEAN_WEIGHT = 3.0
ITERATIONS = 3
# Among very many relations, only so many of their directions in all have a say.
MOST_DIRECTIONS = 3072


def fit_subspace(
    statistics: Statistics,
    size: int,
    device: torch.device,
    previous: Projection | None = None,
    factor: Tensor | None = None,
) -> Projection:
    """The main axes of the whitened summaries, turned to face the way that `previous` did.

    Any rotation of them would do as well, and this one lets a funnel's weights carry over.
    The shared covariance becomes about I. `factor` is its Cholesky factor, if that is at hand.
    """
    centre, most = statistics.means.mean(dim=0), MOST_DIRECTIONS // len(statistics.summaries)
    spread = torch.cat(
        [
            part
            for each in statistics.summaries
            for part in (
                MEAN_WEIGHT * (each.mean - centre)[None],
                (each.centroids - each.mean) * each.shares.sqrt()[:, None],
                each.directions[:most],
            )
        ]
    ).to(device)
    factor = (statistics.factor(SHRINKAGE) if factor is None else factor).to(device)

    count, across = min(size, *spread.shape), spread.T.contiguous()
    axes = torch.randn(len(centre), count, generator=torch.Generator().manual_seed(0)).to(device)
    # Subspace iteration, which never whitens all of `spread`. If all of it fits, one round will do.
    for _ in range(ITERATIONS if count < len(spread) else 1):
        along = inner(solve_triangular(factor.T, axes, upper=True).T, spread)
        pulled = inner(along, across).T
        axes = torch.linalg.qr(solve_triangular(factor, pulled, upper=False)).Q
    basis = functional.pad(solve_triangular(factor.T, axes, upper=True), (0, size - count))
    if previous and previous.size:
        axes = functional.pad(axes, (0, size - count))
        left, _, right = torch.linalg.svd((axes.T @ (factor.T @ previous.basis)).double())
        basis = basis @ (left @ right).float()
    return Projection(centre.to(device), basis)
