"""The temperature that turns a network's logits into probabilities."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

TEMPERATURES = torch.logspace(-3, 3, 61, base=2)
# Held-out rows of earlier updates were scored by earlier networks, so their say fades.
DECAY = 0.8
# The pull toward a temperature of 1, worth a few dozen rows.
PRIOR = 10.0


@dataclass(frozen=True)
class Calibration:
    """`losses` sums the log loss of held-out rows at each of `TEMPERATURES`."""

    losses: Tensor = field(default_factory=lambda: torch.zeros(len(TEMPERATURES)))

    @property
    def temperature(self) -> float:
        return float(TEMPERATURES[(self.losses + PRIOR * TEMPERATURES.log().square()).argmin()])

    def updated(self, logits: Tensor, labels: Tensor) -> "Calibration":
        """With held-out `logits`, (rows, relations), and their `labels`, (rows,)."""
        losses = [
            functional.cross_entropy(logits / t, labels, reduction="sum") for t in TEMPERATURES
        ]
        return Calibration(DECAY * self.losses + torch.stack(losses))

    def probabilities(self, logits: Tensor) -> Tensor:
        return (logits / self.temperature).softmax(dim=1)
