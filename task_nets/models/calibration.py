"""The map from a network's logits to probabilities."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

# Each candidate is a temperature, and a power that shortens the large gaps between logits:
# closed-form scores have far too large ones for the rows that they get wrong.
CANDIDATES = torch.cartesian_prod(torch.logspace(-3, 3, 61, base=2), torch.linspace(0.5, 1, 6))
# Held-out rows of earlier updates were scored by earlier networks, so their say fades.
DECAY = 0.8
# The pull toward leaving the logits as they are, worth a few dozen rows.
PRIOR = 10.0
# Two numbers need no more than this many logits to be fitted.
MAX_LOGITS = 200_000


@dataclass(frozen=True)
class Calibration:
    """`losses` sums, under each of the `CANDIDATES`, the log loss of held-out rows' top scores."""

    losses: Tensor = field(default_factory=lambda: torch.zeros(len(CANDIDATES)))

    @property
    def best(self) -> Tensor:
        """The temperature and the power."""
        return CANDIDATES[(self.losses + PRIOR * CANDIDATES.log().square().sum(dim=1)).argmin()]

    def updated(self, logits: Tensor, labels: Tensor) -> "Calibration":
        """With held-out `logits`, (rows, relations), and their `labels`, (rows,)."""
        rows = slice(None, None, 1 + logits.numel() // MAX_LOGITS)
        right = (logits[rows].argmax(dim=1) == labels[rows]).float()
        scores = (_mapped(logits[rows], each).softmax(dim=1).amax(dim=1) for each in CANDIDATES)
        losses = [
            functional.binary_cross_entropy(score.clamp(max=1 - 1e-6), right, reduction="sum")
            for score in scores
        ]
        return Calibration(DECAY * self.losses + torch.stack(losses))

    def probabilities(self, logits: Tensor) -> Tensor:
        return _mapped(logits, self.best).softmax(dim=1)


def _mapped(logits: Tensor, candidate: Tensor) -> Tensor:
    temperature, power = candidate.tolist()
    return (logits.amax(dim=1, keepdim=True) - logits).pow(power) / -temperature
