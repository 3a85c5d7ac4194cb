"""What one call of `learn` did."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...corpora import Example
from ..errors import ModelError
from ..network.actions import Actions
from .scores.metrics import Evaluation


@dataclass(frozen=True)
class Update:
    """`rows` counts what was learned of each relation, and is empty if every row was `skipped`.

    `held_out` scores rows that were left out at first. `actions` built the network, if any did,
    and `proposed` are an agent's. `before` scores the check rows of relations known before, and
    `after` all check rows. `drop` is the points of micro-F1 that the former rows lost.

    `new` are the relations that the model did not know. `corrections` counts the pairs whose label
    changed, by the earlier and the new one. `several_labels` has the rows of each pair that came
    with more than one. `passed_over` counts what the reader left out, by its reason.
    """

    rows: dict[str, int] = field(default_factory=dict)
    skipped: int = 0
    held_out: Evaluation | None = None
    actions: Actions | None = None
    proposed: Actions | None = None
    before: Evaluation | None = None
    after: Evaluation | None = None
    drop: float | None = None
    new: tuple[str, ...] = ()
    negative_class: str | None = None
    corrections: dict[tuple[str, str], int] = field(default_factory=dict)
    several_labels: Sequence[Sequence[Example]] = ()
    passed_over: dict[str, int] = field(default_factory=dict)


class UpdateRefused(ModelError):
    """An update lost more micro-F1 than allowed. `update` has the figures."""

    def __init__(self, update: Update, max_drop: float) -> None:
        super().__init__(
            f"Micro-F1 on the check rows of known relations would drop by {update.drop:.2f} "
            f"points, and the limit is {max_drop:g}. The model is unchanged."
        )
        self.update = update
