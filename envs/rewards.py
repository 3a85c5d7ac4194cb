"""The two rewards. Accuracies come in as percentages, and count as fractions."""

from dataclasses import dataclass, field
from typing import Self

SCALE = 10.0  # Eq. 4's gamma
ALPHA = 0.5


@dataclass
class Baseline:
    """For one training seed, the accuracies and arithmetic that steps are measured against."""

    reference: list[float]
    previous: list[float]
    best: list[float]
    arithmetic: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, reference: list[float], arithmetic: list[float]) -> Self:
        """Eq. 4's history starts from the always-reload pass."""
        return cls(reference, list(reference), list(reference), arithmetic)

    def restarted(self) -> Self:
        return self.of(self.reference, self.arithmetic)

    def reward(
        self, kind: str, step: int, accuracy: float, arithmetic: float, cost_weight: float
    ) -> float:
        """A step's reward of that `kind`, "gain" or "paper", with the cost term."""
        measure = self.gain if kind == "gain" else self.paper
        return measure(step, accuracy) + cost_weight * self.saving(step, arithmetic)

    def saving(self, step: int, arithmetic: float) -> float:
        """The share of always reloading's training arithmetic that a step went without."""
        reference = self.arithmetic[step] if self.arithmetic else 0
        return 1 - arithmetic / reference if reference else 0.0

    def gain(self, step: int, accuracy: float) -> float:
        """How much better than always reloading."""
        return SCALE * (accuracy - self.reference[step]) / 100

    def paper(self, step: int, accuracy: float) -> float:
        """Eq. 4: how much better than the last episode, and than the best. It joins the history."""
        basic, advanced = accuracy - self.previous[step], accuracy - self.best[step]
        self.previous[step], self.best[step] = accuracy, max(accuracy, self.best[step])
        return SCALE * (ALPHA * basic + (1 - ALPHA) * advanced) / 100
