"""Kernel ridge regression from the support points to their relations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from ...encoders.bert.kernels import inner
from ..statistics.statistics import Statistics
from .support import Support

# The kernel is exp(SHARPNESS × (cosine − 1)).
SHARPNESS = 2.5
# That of a point which stands for one row. It falls with the root of their number.
RIDGE = 0.07
# Beside many rows that are nearly alike, a rare relation lies so far out that it would overflow.
LONGEST = 1.5
# Fitting is cubic in the points, so the relations' are thinned to about so many in all.
MOST_POINTS = 2560


@dataclass(frozen=True)
class Points:
    """All relations' support `points`, (points, width), as seen from the `centre`, (width,), on a
    scale where a row has a length of about 1. `sizes` and `labels` are (points,).
    """

    centre: Tensor
    points: Tensor
    sizes: Tensor
    labels: Tensor

    @classmethod
    def of(
        cls, support: Sequence[Support], statistics: Statistics, negative: Tensor, used: Tensor
    ) -> Self:
        """Only the `used` features count, (width,). The points are on its device."""
        relations = [len(each.sizes) for each, n in zip(support, negative, strict=True) if not n]
        most = max(relations, default=1)
        while most > 1 and sum(min(most, count) for count in relations) > MOST_POINTS:
            most -= 1
        kept = [s if n else s.thinned(most) for s, n in zip(support, negative, strict=True)]
        labels = torch.repeat_interleave(torch.tensor([len(each.sizes) for each in kept]))
        means, shares = statistics.means, statistics.rows / statistics.rows.sum()
        centre = shares @ means
        variance = statistics.scatter.diagonal() / max(statistics.freedom, 1)
        variance = variance + shares @ (means - centre).square()
        centre, variance, points, sizes, labels = (
            each.to(used.device)
            for each in (
                *(centre, variance, torch.cat([each.points for each in kept])),
                *(torch.cat([each.sizes for each in kept]), labels),
            )
        )
        scale = used / (variance * used).sum().sqrt().clamp(min=1e-6)
        points = (points - centre).mul_(scale).renorm_(2, 0, LONGEST)
        return cls(centre * used, points, sizes, labels)

    def fit(self, negative: Tensor, doubt: Tensor | float = 0.0) -> Tensor:
        """The weights, (points, relations). The `negative` class gets no votes of its own.

        `doubt` is added to each point's ridge.
        """
        gram = _kernel(self.points, self.points)
        gram.diagonal().add_(RIDGE / self.sizes.sqrt() + doubt)
        targets = functional.one_hot(self.labels, len(negative)) * ~negative.to(gram.device)
        return torch.cholesky_solve(targets.float(), torch.linalg.cholesky(gram)).contiguous()

    def votes(self, features: Tensor, weights: Tensor, centred: bool = False) -> Tensor:
        """(rows, width) -> (rows, relations): about 1 for a row's relation, and 0 for others."""
        rows = features if centred else features - self.centre
        return _kernel(functional.normalize(rows), self.points) @ weights


def lead(votes: Tensor) -> Tensor:
    """By how much the best relation leads the negative class, whose vote is the rest of 1."""
    return votes.amax(dim=1) - (1 - votes.sum(dim=1))


def _kernel(rows: Tensor, points: Tensor) -> Tensor:
    return inner(rows, points).sub_(1).mul_(SHARPNESS).exp_()
