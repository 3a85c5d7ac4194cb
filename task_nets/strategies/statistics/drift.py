"""Carrying stored statistics along when tuning changes the features that they describe."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...hardware import autocast
from .statistics import Statistics
from .summary import Summary

# At most this many anchors, and as many of the task's rows, are used.
MAX_ROWS = 4096
RIDGE = 0.3
# Anchors are the only evidence of how the old relations moved, so each counts as several rows.
ANCHOR_WEIGHT = 3.0


def stride(rows: int) -> int:
    """Every so-manieth row is enough to fit a drift."""
    return max(1, math.ceil(rows / MAX_ROWS))


@dataclass(frozen=True)
class Drift:
    """A row's last features move by `row @ matrix + shift`, plus noise of this `covariance`.

    `matrix` is (width, moving), and the rest follow from it.
    """

    matrix: Tensor
    shift: Tensor
    covariance: Tensor

    @classmethod
    def fit(cls, before: Tensor, after: Tensor, anchors: int, moving: int) -> Drift:
        """Ridge regression on rows' features, (rows, width), of which the first are `anchors`."""
        weights = before.new_ones(len(before))
        weights[:anchors] = ANCHOR_WEIGHT
        change, shares = after[:, -moving:] - before[:, -moving:], weights / weights.sum()
        centre, mean_change = shares @ before, shares @ change
        centred = before - centre
        gram = centred @ centred.T
        gram.diagonal().add_(RIDGE * gram.diagonal().mean().clamp(min=1e-6) / weights)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        duals = inverse @ (change - mean_change)
        # What the fit would have missed of each row, had that row been left out.
        missed = duals / inverse.diagonal()[:, None]
        with autocast(before.device):
            matrix = (centred.T @ duals).float()
        covariance = missed.T @ missed / len(missed)
        return cls(matrix, mean_change - centre @ matrix, covariance)

    def moved(self, vectors: Tensor, shifted: bool = True) -> Tensor:
        """Points, or else directions, (count, width), in 16 bits on the host."""
        vectors = vectors.to(self.matrix)
        vectors[:, -len(self.shift) :] += vectors @ self.matrix + self.shift * shifted
        return vectors.half().cpu()

    def applied(self, statistics: Statistics) -> Statistics:
        moving = slice(-len(self.shift), None)
        summaries = tuple(
            Summary(self.moved(each.centroids), each.sizes, self.moved(each.directions, False))
            for each in statistics.summaries
        )
        scatter = statistics.scatter.to(self.matrix.device, copy=True)
        across = scatter @ self.matrix
        scatter[:, moving] += across
        scatter[moving] += across.T
        scatter[moving, moving] += self.matrix.T @ across + statistics.freedom * self.covariance
        # Only one half is saved, so rounding must not tell the halves apart.
        scatter[moving, moving] = (scatter[moving, moving] + scatter[moving, moving].T) / 2
        return Statistics(summaries, scatter.cpu(), statistics.freedom)
