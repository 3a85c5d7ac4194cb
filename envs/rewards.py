"""The two rewards. Accuracies come in as percentages, and count as fractions."""

from dataclasses import dataclass
from typing import Self

SCALE = 10.0  # Eq. 4's gamma
ALPHA = 0.5


@dataclass
class Baseline:
    """For one training seed, the validation accuracies that each step is measured against."""

    reference: list[float]
    previous: list[float]
    best: list[float]

    @classmethod
    def of(cls, reference: list[float]) -> Self:
        """Eq. 4's history starts from the always-reload pass."""
        return cls(reference, list(reference), list(reference))

    def gain(self, step: int, accuracy: float) -> float:
        """How much better than always reloading."""
        return SCALE * (accuracy - self.reference[step]) / 100

    def paper(self, step: int, accuracy: float) -> float:
        """Eq. 4: how much better than the last episode, and than the best. It joins the history."""
        basic, advanced = accuracy - self.previous[step], accuracy - self.best[step]
        self.previous[step], self.best[step] = accuracy, max(accuracy, self.best[step])
        return SCALE * (ALPHA * basic + (1 - ALPHA) * advanced) / 100
