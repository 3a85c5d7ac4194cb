"""One pass over a scenario, a task at a time. An episode is one, and so is a benchmark's pass."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from ..task_nets import BLOCKS, Action, Actions, LearnerState, observation_of
from .budget import Prices
from .record import Pass
from .scenario import Scenario, Split

# Under a budget these follow the similarities, each from 0 to 1. docs/environment.md defines them.
CONTEXT = ("task", "budget", "relations", "rows", "new_share", "stale_share", "accuracy")
# Counts are observed as logarithms, which reach 1 here.
MANY_RELATIONS, MANY_ROWS = 100, 10_000


class Playthrough:
    """Its `state` and `record` so far. After each task it scores the rows of the `splits`.

    With a `budget`, its steps may spend that share of what always reloading would.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        budget: float | None = None,
        splits: Sequence[Split] = ("validation",),
    ) -> None:
        self.scenario, self.seed, self.budget = scenario, seed, budget
        self.splits: Sequence[Split] = splits
        self.allowance = math.inf if budget is None else budget * (len(scenario) - 1)
        self.state: LearnerState = scenario.start
        self.record = Pass()

    @property
    def over(self) -> bool:
        return self.state.tasks == len(self.scenario)

    @property
    def left(self) -> float:
        return max(0.0, self.allowance - sum(self.record.spent))

    def learn(self, actions: Actions | None = None) -> None:
        """The next task. The first has no `actions`, and is free."""
        record, network, spent, trains_encoder = self.record, self.state.network, 0.0, True
        if actions is not None:
            actions, spent = Prices.of(network).paid(network.funnel.effective(actions), self.left)
            trains_encoder = self.budget is None or actions[0] != Action.PROTECT
            record.actions.append([action.label for action in actions])
        state = self.state = self.scenario.learn(self.state, actions, self.seed, trains_encoder)
        unscored: list[float | None] = [None] * (state.tasks + 1)
        validation, test = (
            self.scenario.accuracies(state, split) if split in self.splits else unscored
            for split in ("validation", "test")
        )
        record.validation_accuracy.append(validation[-1])
        record.test_accuracy.append(test[-1])
        record.accuracy_matrix.append(test[:-1])
        record.relations.append(len(state.relations))
        record.depths.append([block.depth for block in state.network.funnel.blocks])
        record.macs.append(state.macs)
        record.spent.append(spent if state.actions else 0.0)

    def always(self, action: Action) -> Self:
        """Learn every task that is left, with this action for every block."""
        while not self.over:
            self.learn((action,) * len(BLOCKS) if self.state.tasks else None)
        return self

    def masks(self) -> np.ndarray:
        """(blocks, actions): False where an action would act as another."""
        network = self.state.network
        return np.array(network.funnel.masks()) & Prices.of(network).affordable(self.left)

    def observe(self) -> tuple[np.ndarray, np.ndarray]:
        """The observation of the coming task, and Eq. 3's similarities. Zeros after the last."""
        similarities, context = np.zeros(0, np.float32), [0.0] * len(CONTEXT)
        if not self.over:
            similarities = self.scenario.similarities(self.state)
        observation = observation_of(similarities)
        if self.budget is not None:
            context = context if self.over else self._context()
            observation = np.concatenate([observation, np.clip(context, 0, 1)], dtype=np.float32)
        if not self.over:
            self.record.observations.append(observation.tolist())
        return observation, similarities

    def _context(self) -> list[float]:
        record, task = self.record, self.scenario.stream.tasks[self.state.tasks]
        coming = task.relations
        total = len({*self.state.relations, *coming})
        trained = [0] + [
            number
            for number, (top, *_) in enumerate(record.actions, start=1)
            if top != Action.PROTECT.label and record.spent[number]
        ]
        return [
            self.state.tasks / len(self.scenario),
            self.left / self.allowance if self.allowance else 0.0,
            math.log(len(coming), MANY_RELATIONS),
            math.log(len(task.train) / len(coming), MANY_ROWS),
            len(coming) / total,
            1 - record.relations[trained[-1]] / total,
            (record.validation_accuracy[-1] or 0.0) / 100,
        ]
