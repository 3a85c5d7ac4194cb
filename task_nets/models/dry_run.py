"""Learning a batch without some of its rows, to see how it does on them, and then with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..encoders.inputs import Inputs
from ..encoders.rows import Rows
from ..network.actions import Actions
from ..strategies.learner import Learner
from ..strategies.state import LearnerState
from .folds import held_out_folds, without
from .scores.calibration import Scored

# Given the observations so far and each block's action mask, the actions to try.
type Proposer = Callable[[Sequence[np.ndarray], Sequence[Sequence[bool]]], Actions]


@dataclass(frozen=True)
class DryRun:
    """The `state` that has learned every row, and how the `held` rows were `scored` before that."""

    state: LearnerState
    held: Rows
    scored: Scored | None


def scored_by(state: LearnerState, inputs: Inputs) -> Scored:
    return Scored(*state.network.judged(inputs))


def joined(parts: Sequence[Scored]) -> Scored:
    familiarity = [part.familiarity for part in parts if part.familiarity is not None]
    logits = torch.cat([part.logits for part in parts])
    return Scored(logits, torch.cat(familiarity) if familiarity else None)


def dry_run(
    learner: Learner,
    state: LearnerState,
    rows: Rows,
    candidates: Sequence[Actions | None],
    seed: int,
) -> DryRun:
    """Of several candidates the first wins a tie, and the last where no row can be held out."""
    quick = not learner.recipe.has_funnel and not learner.recipe.trainable_layers
    folds = held_out_folds(rows.examples, state.relations, seed, quick)
    order, chosen = tuple(dict.fromkeys([*state.relations, *rows.groups()])), candidates[-1]
    parts, after = [], None
    for fold in folds:
        kept, held = rows.take(without(fold, len(rows))), rows.take(fold)
        prepared = learner.prepare(state, kept, order)
        runs = [(each, learner.learn(state, prepared, each, seed)) for each in candidates]
        if len(runs) > 1:
            runs = [max(runs, key=lambda run: _merit(learner, state, run[1], held))]
        [(chosen, learned)] = runs
        parts.append(scored_by(learned, held.inputs))
        after = learner.topped_up(learned, held) if len(folds) == 1 else None
    after = after or learner.learn(state, learner.prepare(state, rows), chosen, seed)
    held = rows.take([row for fold in folds for row in fold])
    return DryRun(after, held, joined(parts) if parts else None)


def _merit(learner: Learner, before: LearnerState, after: LearnerState, held: Rows) -> float:
    """Accuracy on held-out rows and on replayed rows, weighted by the relations behind each."""
    retained = learner.recipe.strategy.retained(learner.featurizer, before, after)
    return after.count_right(held) / len(held) * len(held.groups()) + retained
