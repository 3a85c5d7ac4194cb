"""What one call of `learn` did, and the trial on held-out rows that it reports."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..corpora import hold_out
from .actions import Actions
from .errors import ModelError
from .exemplars import Exemplars
from .knowledge import Knowledge
from .learner import Learner
from .lessons import Lesson, StatisticalLesson
from .metrics import Evaluation
from .rows import Rows

HELD_OUT_SHARE = 0.2
# A relation with fewer new rows has none held out.
HELD_OUT_FROM_ROWS = 20
REPLAYED_ROWS = 100

# Given the observations so far and each block's action mask, the actions to try.
Proposer = Callable[[Sequence[np.ndarray], Sequence[Sequence[bool]]], Actions]


@dataclass(frozen=True)
class Update:
    """`rows` counts what was learned of each relation, and is empty if every row was `skipped`.

    `held_out` scores a trial that left some rows out. `actions` built the network, if any did,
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
class Trial:
    """The best actions, and the `logits`, (rows, relations), that they gave the `held` rows."""

    actions: Actions | None
    relations: tuple[str, ...]
    held: Rows
    logits: Tensor


def run_trial(
    learner: Learner,
    knowledge: Knowledge,
    rows: Rows,
    candidates: Sequence[Actions | None],
    seed: int,
) -> Trial | None:
    """Learn all but some held-out rows under each candidate. The first wins a tie.

    Without enough rows to hold any out, there is no trial.
    """
    counts = Counter(example.relation for example in rows.examples)
    scarce = {e.text for e in rows.examples if counts[e.relation] < HELD_OUT_FROM_ROWS}
    eligible = [example for example in rows.examples if example.text not in scarce]
    texts = {example.text for example in hold_out(eligible, HELD_OUT_SHARE, seed)[1]}
    if not texts or len({*knowledge.relations, *counts}) < 2:
        return None
    kept, held = (
        rows.take([i for i, e in enumerate(rows.examples) if (e.text in texts) == side])
        for side in (False, True)
    )
    lesson = learner.lesson(knowledge, kept)
    trials = []
    for actions in candidates:
        learned = learner.learn(knowledge, lesson, actions, seed)
        trial = Trial(actions, learned.relations, held, learned.network.scores(held.inputs))
        merit = _merit(learner, knowledge, lesson, learned, trial) if len(candidates) > 1 else 0
        trials.append((merit, trial))
    return max(trials, key=lambda pair: pair[0])[1]


def _merit(
    learner: Learner, before: Knowledge, lesson: Lesson, after: Knowledge, trial: Trial
) -> float:
    """Accuracy on held-out rows and on replayed rows, weighted by the relations behind each."""
    right = trial.logits.argmax(dim=1) == trial.held.labels(after.relations)
    merit = float(right.float().mean()) * len(trial.held.groups())
    if isinstance(before.memory, Exemplars):
        replayed = learner.remembered(before.memory)
        return merit + len(before.relations) * after.count_right(replayed) / len(replayed)
    if not isinstance(lesson, StatisticalLesson) or (practice := lesson.practice) is None:
        return merit
    generator = torch.Generator(learner.device).manual_seed(0)
    labels = practice.drill.labels
    drawn = practice.replay.of_labels(labels).sample(REPLAYED_ROWS, generator)
    with torch.no_grad():
        for label, samples in zip(labels.tolist(), drawn, strict=True):
            if label < len(before.relations):
                chosen = after.network.logits(samples)[:, labels].argmax(dim=1)
                merit += float((labels[chosen] == label).float().mean())
    return merit
