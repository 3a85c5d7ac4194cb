"""The rewards. Accuracies come in as percentages, and count as fractions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..task_nets import Action, SettingError, get_recipe
from .playthrough import Playthrough
from .scenario import Scenario

SCALE = 10.0  # Eq. 4's gamma
ALPHA = 0.5
# From a step's `info` to its reward.
type RewardFunction = Callable[[dict[str, Any]], float]
_NEAREST_MEAN = get_recipe(strategy="nearest-mean")


@dataclass
class Reference:
    """Per step of one run: the `accuracy` and `macs` that it is measured against, and Eq. 4's
    history, which is the `previous` episode's accuracy and the `best` so far.
    """

    accuracy: list[float]
    macs: list[float]
    previous: list[float]
    best: list[float]

    @classmethod
    def of(cls, accuracy: Sequence[float], macs: Sequence[float]) -> Self:
        return cls(list(accuracy), list(macs), list(accuracy), list(accuracy))

    def restarted(self) -> Self:
        return self.of(self.accuracy, self.macs)

    def saving(self, step: int, macs: float) -> float:
        """The share of always reloading's training that a step went without."""
        return 1 - macs / self.macs[step] if self.macs[step] else 0.0

    def gain(self, step: int, accuracy: float) -> float:
        return SCALE * (accuracy - self.accuracy[step]) / 100

    def paper(self, step: int, accuracy: float) -> float:
        """Eq. 4: how much better than the last episode, and than the best. It joins the history."""
        basic, advanced = accuracy - self.previous[step], accuracy - self.best[step]
        self.previous[step], self.best[step] = accuracy, max(accuracy, self.best[step])
        return SCALE * (ALPHA * basic + (1 - ALPHA) * advanced) / 100


@dataclass(frozen=True)
class Reward:
    """`kind` is "gain", "paper", "margin" or a function. Always reloading has these `seeds`."""

    kind: str | RewardFunction
    cost_weight: float
    seeds: Sequence[int]

    def __post_init__(self) -> None:
        if not 0 <= self.cost_weight < math.inf:
            raise SettingError(f"cost_weight must be 0 or more, not {self.cost_weight}.")

    def reference(self, scenario: Scenario) -> Reference:
        """Plays only the passes that this reward needs."""
        accuracy = macs = [0.0] * len(scenario)
        if self.kind in ("gain", "paper") or self.cost_weight:
            passes = [Playthrough(scenario, s).always(Action.RELOAD).record for s in self.seeds]
            accuracy = _means([each.validation_accuracy for each in passes])
            macs = _means([each.macs for each in passes])
        if self.kind == "margin":
            plain = Playthrough(scenario.under(_NEAREST_MEAN), 0).always(Action.RELOAD)
            accuracy = _means([plain.record.validation_accuracy])
        return Reference.of(accuracy[1:], macs[1:])

    def __call__(self, reference: Reference, info: dict[str, Any]) -> float:
        step, accuracy = info["task"] - 2, info["validation_accuracy"]
        if callable(self.kind):
            earned = float(self.kind(info))
        else:
            earned = (reference.paper if self.kind == "paper" else reference.gain)(step, accuracy)
        return earned + self.cost_weight * reference.saving(step, info["arithmetic"])


def _means(passes: Sequence[Sequence[Any]]) -> list[float]:
    return np.array(passes, float).mean(axis=0).tolist()
