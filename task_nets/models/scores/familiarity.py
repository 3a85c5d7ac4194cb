"""Doubting rows that look like none of the relations, where no negative class can take them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import torch
from torch import Tensor

# This share of the right answers is too unfamiliar to score above 0.5.
DOUBTED_SHARE = 0.05
# Before any held-out row says otherwise, a right answer's familiarity is so high on average,
# less for a class of few rows, and the threshold is this share of that.
USUAL, HALF_AT_ROWS, USUAL_THRESHOLD = 1.6, 1.2, 0.6
# Those guesses count as so many rows.
USUAL_ROWS, THRESHOLD_ROWS = 2, 30
# So many ratios are kept, and so many from one class at a time, lest a large class speak for all.
KEPT_RATIOS, CLASS_RATIOS = 1000, 30
# Above the threshold, the ceiling on scores rises most of the way within this share of it.
MARGIN = 0.06


@dataclass(frozen=True)
class Familiarity:
    """`usual` is each class's mean familiarity over its held-out right answers. `ratios` are the
    latest such answers' own to their class's.
    """

    usual: Mapping[str, float] = field(default_factory=dict)
    ratios: Sequence[float] = ()

    def updated(self, values: Tensor, labels: Tensor, rows: Mapping[str, int]) -> Familiarity:
        """With right answers' `values` and `labels`, (answers,). `rows` are the classes'."""
        before, size = self._usual(rows), len(rows)
        sums = labels.bincount(values, size) + USUAL_ROWS * before
        counts = labels.bincount(minlength=size) + USUAL_ROWS
        # An answer must not vouch for itself.
        ratios = values / ((sums[labels] - values) / (counts[labels] - 1)).clamp(min=1e-2)
        own = [ratios[labels == label][:CLASS_RATIOS].tolist() for label in labels.unique()]
        ratios = [each for turn in zip_longest(*own) for each in turn if each is not None][::-1]
        means = zip(rows, (sums / counts).tolist(), counts > USUAL_ROWS, strict=True)
        usual = {name: mean for name, mean, seen in means if seen or name in self.usual}
        return Familiarity(usual, [*self.ratios, *(round(r, 3) for r in ratios)][-KEPT_RATIOS:])

    def ceiling(self, values: Tensor, labels: Tensor, rows: Mapping[str, int]) -> Tensor:
        """The highest score of answers with these familiarity `values` and `labels`."""
        threshold, seen = USUAL_THRESHOLD, len(self.ratios)
        if seen:
            found = float(torch.tensor(self.ratios).quantile(DOUBTED_SHARE))
            threshold += (found - threshold) * seen / (seen + THRESHOLD_ROWS)
        ratios = values / (threshold * self._usual(rows)[labels]).clamp(min=1e-2)
        above = 1 + ((ratios - 1) / MARGIN).tanh()
        return torch.where(ratios < 1, ratios.clamp(min=1e-2), above) / 2

    def _usual(self, rows: Mapping[str, int]) -> Tensor:
        guesses = {name: USUAL * count / (count + HALF_AT_ROWS) for name, count in rows.items()}
        return torch.tensor([self.usual.get(name, guess) for name, guess in guesses.items()])
