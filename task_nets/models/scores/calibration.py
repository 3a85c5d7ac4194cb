"""The map from a network's logits to probabilities, fitted on held-out rows."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...tensors import Tensors

# Each candidate is a temperature, and a power that shortens the large gaps between logits:
# closed-form scores have far too large ones for the rows that they get wrong.
CANDIDATES = torch.cartesian_prod(torch.logspace(-3, 3, 61, base=2), torch.linspace(0.5, 1, 6))
# Each is a slope and an offset, from the best relation's lead over the negative class to the
# log odds that there is a relation (Platt scaling).
PLATT = torch.cartesian_prod(torch.logspace(-4, 2, 37, base=2), torch.linspace(-5, 5, 51))
# Held-out rows of earlier updates were scored by earlier networks, so their say fades by this
# factor with each update of so many rows.
DECAY, DECAY_ROWS = 0.8, 200
# The pull toward leaving the logits as they are, in log loss.
PRIOR, PLATT_PRIOR = 10.0, 1.0
# A few numbers need no more rows than these, and no more of each row's logits.
MOST_ROWS, MOST_LOGITS = 4000, 12
# Without a negative class, this share of the right answers is too unfamiliar to score above 0.5.
DOUBTED_SHARE = 0.06
# Until it has far more rows than these, that familiarity is taken to be 1.
FAMILIAR_PRIOR_ROWS, FAMILIAR_ROWS = 30, 1000
# Above the threshold, the ceiling on scores rises most of the way within this share of it.
FAMILIAR_MARGIN = 0.06


class Scored(NamedTuple):
    """Rows' `logits`, (rows, classes), and their `familiarity`, (rows,), if the method has any."""

    logits: Tensor
    familiarity: Tensor | None = None


@dataclass(frozen=True)
class Calibration:
    """`losses` sums, under each of the `CANDIDATES`, the log loss of held-out rows' top scores.

    `presence` does so under `PLATT`, for whether a pair has a relation. Without it, the negative
    class is one like any other. `familiar` is the familiarity of the latest right answers.
    """

    losses: Tensor = field(default_factory=lambda: torch.zeros(len(CANDIDATES)))
    presence: Tensor | None = None
    familiar: Tensor = field(default_factory=lambda: torch.zeros(0))

    @property
    def best(self) -> Tensor:
        """The temperature and the power."""
        return CANDIDATES[(self.losses + PRIOR * CANDIDATES.log().square().sum(dim=1)).argmin()]

    def updated(self, scored: Scored, labels: Tensor, negative: Tensor) -> "Calibration":
        """With held-out rows and their `labels`, (rows,). `negative` marks classes, (classes,)."""
        logits, presence, familiar = scored.logits, self.presence, self.familiar
        decay = DECAY ** min(1.0, len(labels) / DECAY_ROWS)
        if _beside(negative):
            rows = _spaced(len(labels))
            odds = _lead(logits[rows], negative) * PLATT[:, :1] + PLATT[:, 1:]
            signs = 1 - 2 * negative[labels[rows]].float()
            losses = functional.softplus(-signs * odds).sum(dim=1)
            presence = losses if presence is None else decay * presence + losses
            related = ~negative[labels]
            logits, labels = logits[related].masked_fill(negative, -math.inf), labels[related]
        elif scored.familiarity is not None:
            right = scored.familiarity[logits.argmax(dim=1) == labels]
            familiar = torch.cat([familiar, right[_spaced(len(right), FAMILIAR_ROWS)]])
        rows = _spaced(len(labels))
        losses = decay * self.losses + _top_losses(logits[rows], labels[rows])
        return replace(self, losses=losses, presence=presence, familiar=familiar[-FAMILIAR_ROWS:])

    def probabilities(self, scored: Scored, negative: Tensor) -> Tensor:
        """(rows, classes). What an unfamiliar row lacks to 1 belongs to relations not taught."""
        logits, temperature, power = scored.logits, *self.best.tolist()
        if self.presence is None or not _beside(negative):
            shares = _mapped(logits, temperature, power).softmax(dim=1)
            if scored.familiarity is None or negative.any():
                return shares
            ceiling = self._ceiling(scored.familiarity) / shares.amax(dim=1)
            return shares * ceiling.clamp(max=1)[:, None]
        prior = PLATT[:, 0].log().square() + PLATT[:, 1].square()
        slope, offset = PLATT[(self.presence + PLATT_PRIOR * prior).argmin()]
        related = (slope * _lead(logits, negative) + offset).sigmoid()[:, None]
        relations, negatives = (
            _mapped(logits.masked_fill(others, -math.inf), temperature, power).softmax(dim=1)
            for others in (negative, ~negative)
        )
        return related * relations + (1 - related) * negatives

    def saved(self) -> Tensors:
        own = {"calibration": self.losses, "calibration.familiar": self.familiar}
        return own | ({} if self.presence is None else {"calibration.presence": self.presence})

    @classmethod
    def restored(cls, saved: Tensors) -> "Calibration":
        familiar = saved.get("calibration.familiar", torch.zeros(0))
        return cls(saved["calibration"], saved.get("calibration.presence"), familiar)

    def _ceiling(self, familiarity: Tensor) -> Tensor:
        threshold, rows = 1.0, len(self.familiar)
        if rows:
            seen = float(self.familiar.quantile(DOUBTED_SHARE))
            threshold += (seen - threshold) * rows / (rows + FAMILIAR_PRIOR_ROWS)
        ratio = familiarity / max(threshold, 1e-3)
        above = 1 + ((ratio - 1) / FAMILIAR_MARGIN).tanh()
        return torch.where(ratio < 1, ratio.clamp(min=1e-2), above) / 2


def _beside(negative: Tensor) -> bool:
    return bool(negative.any() and not negative.all())


def _spaced(rows: int, most: int = MOST_ROWS) -> Tensor:
    return torch.linspace(0, rows - 1, min(rows, most)).round().long()


def _lead(logits: Tensor, negative: Tensor) -> Tensor:
    return logits[:, ~negative].amax(dim=1) - logits[:, negative].amax(dim=1)


def _top_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """Under each of the `CANDIDATES`. A rare relation's rows count for more, since the scores
    should hold for its answers too.
    """
    top, chosen = logits.topk(min(MOST_LOGITS, logits.shape[1]))
    weights = labels.bincount()[labels].float().pow(-0.75)
    weights *= weights.sum() / weights.square().sum().clamp(min=1e-9)
    powers = CANDIDATES[:, 1].unique()
    gaps = (top[:, :1] - top).pow(powers[:, None, None])
    scores = torch.cat([(gaps / -each).exp().sum(dim=2) for each in CANDIDATES[:, 0].unique()])
    scores, right = scores.reciprocal().clamp(max=1 - 1e-6), chosen[:, 0] == labels
    return -torch.where(right, scores, 1 - scores).log() @ weights


def _mapped(logits: Tensor, temperature: float, power: float) -> Tensor:
    return (logits.amax(dim=1, keepdim=True) - logits).pow(power) / -temperature
