"""The map from a network's logits to probabilities, fitted on held-out rows."""

import math
from dataclasses import dataclass, field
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
# Against the first, a row counts so many times.
EVIDENCE = 3.0
# A few numbers need no more rows than these, and no more of each row's logits.
MOST_ROWS, MOST_LOGITS = 4000, 12
# Logits that may be added to a batch's scarce relations, and the pull toward adding none.
LIFTS, LIFT_PRIOR = torch.linspace(-3, 6, 37), 0.1


class Scored(NamedTuple):
    """Rows' `logits`, (rows, classes), and their `familiarity` with each, if it is known."""

    logits: Tensor
    familiarity: Tensor | None = None


@dataclass(frozen=True)
class Calibration:
    """`losses` sums, under each of the `CANDIDATES`, the log loss of held-out rows' top scores.

    `presence` does so under `PLATT`, for whether a pair has a relation. Without it, the negative
    class is one like any other.
    """

    losses: Tensor = field(default_factory=lambda: torch.zeros(len(CANDIDATES)))
    presence: Tensor | None = None

    @property
    def best(self) -> Tensor:
        """The temperature and the power."""
        return CANDIDATES[(self.losses + PRIOR * CANDIDATES.log().square().sum(dim=1)).argmin()]

    def updated(self, logits: Tensor, labels: Tensor, negative: Tensor) -> Calibration:
        """With held-out rows and their `labels`, (rows,). `negative` marks classes, (classes,)."""
        presence, decay = self.presence, DECAY ** min(1.0, len(labels) / DECAY_ROWS)
        if _beside(negative):
            rows, related = _spaced(len(labels)), ~negative[labels]
            # A batch of one kind says nothing of the odds, and would drive them to an extreme.
            if related.any() and not related.all():
                odds = _lead(logits[rows], negative) * PLATT[:, :1] + PLATT[:, 1:]
                losses = functional.softplus(torch.where(related[rows], -odds, odds)).sum(dim=1)
                presence = losses if presence is None else decay * presence + losses
            logits, labels = logits[related].masked_fill(negative, -math.inf), labels[related]
        rows = _spaced(len(labels))
        losses = decay * self.losses + _top_losses(logits[rows], labels[rows])
        return Calibration(losses, presence)

    def probabilities(self, logits: Tensor, negative: Tensor) -> Tensor:
        """(rows, classes)."""
        temperature, power = self.best.tolist()
        if self.presence is None or not _beside(negative):
            return _mapped(logits, temperature, power).softmax(dim=1)
        prior = PLATT[:, 0].log().square() + PLATT[:, 1].square()
        slope, offset = PLATT[(self.presence + PLATT_PRIOR * prior).argmin()]
        related = (slope * _lead(logits, negative) + offset).sigmoid()[:, None]
        relations, negatives = (
            _mapped(logits.masked_fill(others, -math.inf), temperature, power).softmax(dim=1)
            for others in (negative, ~negative)
        )
        return related * relations + (1 - related) * negatives

    def saved(self) -> Tensors:
        own = {"calibration": self.losses}
        return own | ({} if self.presence is None else {"calibration.presence": self.presence})

    @classmethod
    def restored(cls, saved: Tensors) -> Calibration:
        return cls(saved["calibration"], saved.get("calibration.presence"))


def scarce_lift(logits: Tensor, labels: Tensor, scarce: Tensor) -> float:
    """What to add to the `scarce` classes' logits, so that the others do not drown them.

    Only the classes that the held-out rows are of take part, each with an equal say.
    """
    present = labels.bincount(minlength=len(scarce)) > 0
    if scarce[present].all() or not scarce[present].any():
        return 0.0
    rows = _spaced(len(labels), MOST_ROWS // 4)
    logits, labels = logits[rows][:, present], (present.cumsum(dim=0) - 1)[labels[rows]]
    weights, losses = _balanced(labels), []
    for lift in LIFTS:
        tried = (logits + lift * scarce[present]) / torch.tensor([1.0, 1.5, 2.5])[:, None, None]
        own = tried.log_softmax(dim=2)[:, torch.arange(len(labels)), labels]
        losses.append((-own @ weights).min() + LIFT_PRIOR * lift**2)
    return float(LIFTS[torch.stack(losses).argmin()])


def _balanced(labels: Tensor) -> Tensor:
    """Weights that give each class an equal say. They sum to the number of rows they are worth."""
    weights = 1 / labels.bincount()[labels]
    return weights * weights.sum() / weights.square().sum().clamp(min=1e-9)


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
    powers = CANDIDATES[:, 1].unique()
    gaps = (top[:, :1] - top).pow(powers[:, None, None])
    scores = torch.cat([(gaps / -each).exp().sum(dim=2) for each in CANDIDATES[:, 0].unique()])
    scores, right = scores.reciprocal().clamp(max=1 - 1e-6), chosen[:, 0] == labels
    return -torch.where(right, scores, 1 - scores).log() @ (EVIDENCE * _balanced(labels))


def _mapped(logits: Tensor, temperature: float, power: float) -> Tensor:
    return (logits.amax(dim=1, keepdim=True) - logits).pow(power) / -temperature
