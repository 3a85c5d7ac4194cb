"""The record of one pass over a stream, and the field's metrics of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any


@dataclass
class Pass:
    """Accuracies are percentages, and None where no rows were scored.

    Per task: `validation_accuracy` and `test_accuracy` on all tasks seen, the row of the
    `accuracy_matrix` with the test accuracy on each of them, how many `relations` are known, the
    blocks' `depths`, the training's `macs`, and the budget `spent`.

    From task 2 on: the `observations`, and the `actions` that took effect.

    `from_scratch` is each task's test accuracy just after it, in a pass that resets every block.
    """

    validation_accuracy: list[float | None] = field(default_factory=list)
    test_accuracy: list[float | None] = field(default_factory=list)
    accuracy_matrix: list[list[float | None]] = field(default_factory=list)
    relations: list[int] = field(default_factory=list)
    depths: list[list[int]] = field(default_factory=list)
    macs: list[int] = field(default_factory=list)
    spent: list[float] = field(default_factory=list)
    observations: list[list[float]] = field(default_factory=list)
    actions: list[list[str]] = field(default_factory=list)
    from_scratch: list[float | None] = field(default_factory=list)

    @property
    def when_learned(self) -> list[float | None]:
        """The matrix's diagonal."""
        return [row[-1] for row in self.accuracy_matrix]

    @property
    def mean_accuracy(self) -> float | None:
        """The mean test accuracy over the tasks that have a decision: all but the first."""
        return _mean_gap((each, 0.0) for each in self.test_accuracy[1:])

    @property
    def forgetting(self) -> float | None:
        """Over all but the last task: its best accuracy before the end, less that at the end."""
        *earlier, last = self.accuracy_matrix
        columns = ([row[task] for row in earlier[task:]] for task in range(len(earlier)))
        best = (
            max((each for each in column if each is not None), default=None) for column in columns
        )
        return _mean_gap(zip(best, last, strict=False))

    @property
    def backward_transfer(self) -> float | None:
        """Over all but the last task: its accuracy at the end, less that when it was learned."""
        return _mean_gap(zip(self.accuracy_matrix[-1], self.when_learned[:-1], strict=False))

    @property
    def forward_transfer(self) -> float | None:
        """Over all but the first task: its accuracy when it was learned, less `from_scratch`."""
        return _mean_gap(zip(self.when_learned[1:], self.from_scratch[1:], strict=False))

    def scores(self) -> dict[str, Any]:
        """What `results.json` says of a policy."""
        return {
            "test_accuracy": self.test_accuracy,
            "validation_accuracy": self.validation_accuracy,
            "actions": self.actions,
            "accuracy_matrix": self.accuracy_matrix,
            "forgetting": self.forgetting,
            "backward_transfer": self.backward_transfer,
            "forward_transfer": self.forward_transfer,
        }


def _mean_gap(pairs: Iterable[tuple[float | None, float | None]]) -> float | None:
    gaps = [one - other for one, other in pairs if one is not None and other is not None]
    return fmean(gaps) if gaps else None
