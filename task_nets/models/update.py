"""What one call of `learn` did, and the dry run on held-out rows that it reports."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from ...corpora import hold_out
from ..encoders.rows import Rows
from ..errors import ModelError
from ..network.actions import Actions
from ..strategies.learner import Learner
from ..strategies.state import LearnerState
from .metrics import Evaluation

HELD_OUT_SHARE = 0.2
# A relation with fewer new rows has none held out.
HELD_OUT_FROM_ROWS = 20

# Given the observations so far and each block's action mask, the actions to try.
Proposer = Callable[[Sequence[np.ndarray], Sequence[Sequence[bool]]], Actions]


@dataclass(frozen=True)
class Update:
    """`rows` counts what was learned of each relation, and is empty if every row was `skipped`.

    `held_out` scores a dry run that left some rows out. `actions` built the network, if any did,
    and `proposed` are an agent's. `before` scores the check rows of relations known before, and
    `after` all check rows. `drop` is the points of accuracy that the former rows lost.
    """

    rows: dict[str, int] = field(default_factory=dict)
    skipped: int = 0
    held_out: Evaluation | None = None
    actions: Actions | None = None
    proposed: Actions | None = None
    before: Evaluation | None = None
    after: Evaluation | None = None
    drop: float | None = None


class UpdateRefused(ModelError):
    """An update lost more accuracy than allowed. `update` has the figures."""

    def __init__(self, update: Update, max_drop: float) -> None:
        super().__init__(
            f"Accuracy on the check rows of known relations would drop by {update.drop:.2f} "
            f"points, and the limit is {max_drop:g}. The model is unchanged."
        )
        self.update = update


@dataclass(frozen=True)
class DryRun:
    """The best actions, and the `logits`, (rows, relations), that they gave the `held` rows."""

    actions: Actions | None
    relations: tuple[str, ...]
    held: Rows
    logits: Tensor


def dry_run(
    learner: Learner,
    state: LearnerState,
    rows: Rows,
    candidates: Sequence[Actions | None],
    seed: int,
) -> DryRun | None:
    """Learn all but some held-out rows under each candidate. The first wins a tie.

    Without enough rows to hold any out, there is no dry run.
    """
    counts = Counter(example.relation for example in rows.examples)
    scarce = {e.text for e in rows.examples if counts[e.relation] < HELD_OUT_FROM_ROWS}
    eligible = [example for example in rows.examples if example.text not in scarce]
    texts = {example.text for example in hold_out(eligible, HELD_OUT_SHARE, seed)[1]}
    if not texts or len({*state.relations, *counts}) < 2:
        return None
    kept, held = (
        rows.take([i for i, e in enumerate(rows.examples) if (e.text in texts) == side])
        for side in (False, True)
    )
    prepared, runs = learner.prepare(state, kept), []
    for actions in candidates:
        learned = learner.learn(state, prepared, actions, seed)
        run = DryRun(actions, learned.relations, held, learned.network.scores(held.inputs))
        runs.append((_merit(learner, state, learned, run) if candidates[1:] else 0, run))
    return max(runs, key=lambda pair: pair[0])[1]


def _merit(learner: Learner, before: LearnerState, after: LearnerState, run: DryRun) -> float:
    """Accuracy on held-out rows and on replayed rows, weighted by the relations behind each."""
    right = run.logits.argmax(dim=1) == run.held.labels(after.relations)
    retained = learner.recipe.strategy.retained(learner.featurizer, before, after)
    return float(right.float().mean()) * len(run.held.groups()) + retained
