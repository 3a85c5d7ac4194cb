"""Closed-form scores for relations with too few rows to train on."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn import functional

from ...tensors import Tensors
from .statistics import Statistics
from .summary import main_axes

# A relation is small below the first number of rows. Below the second it is small beside one
# that has several times as many, which would drown it.
ALWAYS_SMALL, SMALL_BESIDE_LARGE, TIMES_AS_MANY = 10, 20, 4

SHRINKAGE = 1.25
# Directions in which many large relations differ are likely to tell new ones apart too. They are
# stretched by this much more, or by a part of it below that many relations.
STRETCH, MANY_RELATIONS = 0.8, 50
# A prototype close to another relation's would take that relation's rows.
CROWDING = 0.15
# A mean of n rows is partly noise, which lowers its scores. They are divided by 1 - DAMPING / √n,
# and raised by OFFSET + BONUS / √n.
DAMPING, OFFSET, BONUS = 0.3, 0.15, 0.2
# Each small relation takes a few rows from the large ones, so OFFSET loses up to this share as
# they become the majority.
RESTRAINT = 0.3
# The terms above suit large relations whose means are at least this share signal. Where those are
# noisier, their own rows score less, and the terms shrink in step or would overwhelm them.
ENOUGH_SIGNAL = 0.8
# Logits per unit of score.
SHARPNESS = 12.0


@dataclass(frozen=True)
class FewShotScorer:
    """A linear layer, `weight` (relations, width) and `bias`, and which relations are `small`."""

    weight: Tensor
    bias: Tensor
    small: Tensor

    @classmethod
    def idle(cls, relations: int, width: int, device: torch.device) -> Self:
        """While no relation is small, the layer has no rows."""
        small = torch.zeros(relations, dtype=torch.bool, device=device)
        return cls(torch.zeros(0, width, device=device), torch.zeros(0, device=device), small)

    @classmethod
    def fit(cls, statistics: Statistics, small: Tensor, device: torch.device) -> Self:
        """Project onto each whitened mean, so that a large relation's own rows score about 1."""
        if not small.any():
            return cls.idle(len(small), len(statistics.scatter), device)
        large, means = ~small, statistics.means
        reference = large if large.sum() >= 2 else torch.ones_like(large)
        centre = means.mean(dim=0)
        factor, spread = statistics.whitening(SHRINKAGE)
        whitened = solve_triangular(factor, (means - centre).T, upper=False).T
        axes = main_axes(whitened[large], len(means)) if large.sum() >= 2 else whitened[:0]
        stretch = STRETCH * min(1.0, int(large.sum()) / MANY_RELATIONS)

        def emphasized(vectors: Tensor) -> Tensor:
            return vectors + stretch * (vectors @ axes.T) @ axes

        prototypes = emphasized(whitened)
        unit = prototypes[reference].norm(dim=1).mean().clamp(min=1e-6)
        prototypes = functional.normalize(prototypes)
        weight = solve_triangular(factor.T, emphasized(prototypes).T / unit, upper=True).T

        noise = small / statistics.rows.sqrt()
        nearest = (prototypes @ prototypes.T).fill_diagonal_(0).amax(dim=1)
        offset = OFFSET * (1 - RESTRAINT * small.float().mean())
        gain = 1 / (1 - DAMPING * noise)
        lift = small * (offset - gain * CROWDING * nearest) + BONUS * noise
        if large.sum() >= 2:
            signal = 1 - (spread / statistics.rows / whitened.square().sum(dim=1))[large].mean()
            lift *= (signal / ENOUGH_SIGNAL).nan_to_num().clamp(0, 1)
        bias = lift - gain * (weight @ centre)
        return cls((gain[:, None] * weight).to(device), bias.to(device), small.to(device))

    def logits(self, features: Tensor) -> Tensor:
        """(rows, width) -> (rows, relations)."""
        return SHARPNESS * functional.linear(features, self.weight, self.bias)

    def merged(self, logits: Tensor, trained: Tensor, without: Tensor | None = None) -> Tensor:
        """All relations' logits, from the prototypes' own and those `trained` for the large ones.

        The prototypes say by how much a small relation leads or trails the best large one. The
        others say which large one that is. A class that they go `without` is never that one.
        """
        if not len(self.weight):
            return trained

        passed = self.small if without is None else self.small | without

        def best_large(values: Tensor) -> Tensor:
            return values.masked_fill(passed, -math.inf).amax(dim=1, keepdim=True)

        return torch.where(self.small, logits - best_large(logits), trained - best_large(trained))

    def saved(self) -> Tensors:
        return {"weight": self.weight, "bias": self.bias, "small": self.small}

    @classmethod
    def restored(cls, saved: Tensors) -> Self:
        return cls(saved["weight"], saved["bias"], saved["small"])


def small_relations(rows: Tensor) -> Tensor:
    """From each relation's number of rows, whether it is left to its prototype."""
    outnumbered = (rows < SMALL_BESIDE_LARGE) & (rows * TIMES_AS_MANY <= rows.max())
    return (rows < ALWAYS_SMALL) | outnumbered
