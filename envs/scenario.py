"""A stream of tasks made ready for one learner: what no action changes is computed once."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..corpora import Example, Stream
from ..task_nets import Actions, Learner, LearnerState, Recipe, RelationExtractor, Rows, TaskNetwork
from ..task_nets.encoders.inputs import join
from ..task_nets.strategies.learner import PreparedTask

Split = Literal["train", "validation", "test"]
# Gives rows of a split that were read before, in place of the learner's featurizer.
type Reader = Callable[[Sequence[Example], Split], Rows]


class _Seen(NamedTuple):
    """Some rows' `inputs`, taken as far as no action changes them, and what `network` they suit."""

    network: TaskNetwork
    inputs: Any
    labels: Any


class Scenario:
    """Teaches a stream's tasks in order. Rows are read when first needed, a split at a time.

    With `refit`, the validation rows are trained on too, and so are no longer scored.
    `preparation_seconds` is the time spent so far on what later passes reuse.
    """

    def __init__(
        self, stream: Stream, learner: Learner, refit: bool = False, read: Reader | None = None
    ) -> None:
        self.stream, self.learner, self.refit = stream, learner, refit
        self.read: Reader = read or (lambda examples, split: learner.featurizer.read(examples))
        self.preparation_seconds = 0.0
        self._rows: dict[tuple[int, Split], Rows] = {}
        self._labels: dict[tuple[int, Split], tuple[tuple[str, ...], Tensor]] = {}
        self._prepared: dict[int, PreparedTask] = {}
        self._precomputed: dict[tuple[int, Split], _Seen] = {}

    def __len__(self) -> int:
        return len(self.stream.tasks)

    @cached_property
    def start(self) -> LearnerState:
        return self.learner.start()

    @cached_property
    def final(self) -> Scenario:
        """The scenario that builds the final model."""
        if not self.stream.validation_from_train:
            return self
        scenario = Scenario(self.stream, self.learner, True, self.read)
        scenario._rows = self._rows
        return scenario

    def rows(self, task: int, split: Split) -> Rows:
        if (task, split) in self._rows:
            return self._rows[task, split]
        rows = self.read(getattr(self.stream.tasks[task], split), split)
        # Features that are needed only once are left in the cache, whose one copy all workers
        # share. States are mapped from it, and so shared too.
        cached = self.learner.featurizer.cache is not None and isinstance(rows.inputs, Tensor)
        if not (cached and self._precomputes):
            self._rows[task, split] = rows
        return rows

    def under(self, recipe: Recipe) -> Scenario:
        """The same rows for another recipe that reads them in the same way."""
        scenario = Scenario(
            self.stream, replace(self.learner, recipe=recipe), self.refit, self.read
        )
        scenario._rows, scenario._labels = self._rows, self._labels
        return scenario

    def training_rows(self, task: int) -> Rows:
        rows = self.rows(task, "train")
        return rows + self.rows(task, "validation") if self.refit else rows

    def learn(
        self, state: LearnerState, actions: Actions | None, seed: int, trains_encoder: bool = True
    ) -> LearnerState:
        """Learn the task that follows `state`, which is left as it is."""
        prepared = self._prepared.get(state.tasks)
        if prepared is None or prepared.memory is not state.memory:
            with self._preparing():
                prepared = self.learner.prepare(state, self.training_rows(state.tasks))
            self._prepared[state.tasks] = prepared
        return self.learner.learn(state, prepared, actions, seed, trains_encoder)

    def similarities(self, state: LearnerState) -> np.ndarray:
        """Eq. 3 for the task that follows `state`."""

        def read() -> tuple[Any, Any]:
            rows = self.training_rows(state.tasks)
            return rows.inputs, rows.groups()

        _, inputs, groups = self._seen(state, "train", read)
        return self.learner.similarities(state, groups, inputs)

    def marks(self, state: LearnerState, split: Split) -> tuple[Tensor, Tensor]:
        """Whether each row of every task seen is classified rightly, and its label, (rows,)."""

        def read() -> tuple[Any, Any]:
            parts = [self.rows(task, split) for task in range(state.tasks)]
            labels = [self._labelled((t, split), rows, state) for t, rows in enumerate(parts)]
            return join([rows.inputs for rows in parts]), torch.cat(labels)

        _, inputs, labels = self._seen(state, split, read)
        return state.network.scores(inputs).argmax(dim=1) == labels, labels

    def accuracies(self, state: LearnerState, split: Split) -> list[float | None]:
        """The percentage right on each task seen, then on all. None stands for no rows."""
        if self.refit and split == "validation":
            return [None] * (state.tasks + 1)
        right, _ = self.marks(state, split)
        sizes = [len(getattr(task, split)) for task in self.stream.tasks[: state.tasks]]
        parts = (*right.split(sizes), right)
        return [100 * int(part.sum()) / len(part) if len(part) else None for part in parts]

    def model(
        self, state: LearnerState, seed: int, unfitted: LearnerState | None = None
    ) -> RelationExtractor:
        """`state` as a model that predicts, saves and goes on learning.

        Its scores are calibrated on the validation rows. With `refit` it has learned those, and
        they are scored by the `unfitted` state of a pass that left them out.
        """
        tasks = range(state.tasks)
        learned = [example for task in tasks for example in self.training_rows(task).examples]
        judge = unfitted if self.refit else state
        held_out = judge and (judge, [self.rows(task, "validation") for task in tasks])
        learner, negative = self.learner.without_cache(), self.stream.negative
        return RelationExtractor.from_state(learner, state, seed, learned, held_out, negative)

    @property
    def _precomputes(self) -> bool:
        return self.start.network.precomputes_like(self.start.network)

    def _labelled(self, key: tuple[int, Split], rows: Rows, state: LearnerState) -> Tensor:
        """Later relations only join the end, which leaves the labels of known ones as they are."""
        relations, labels = self._labels.get(key, ((), torch.tensor([-1])))
        if -1 in labels or state.relations[: len(relations)] != relations:
            self._labels[key] = state.relations, rows.labels(state.relations)
        return self._labels[key][1]

    def _seen(
        self, state: LearnerState, split: Split, read: Callable[[], tuple[Any, Any]]
    ) -> _Seen:
        network, seen = state.network, self._precomputed.get((state.tasks, split))
        if not self._precomputes:
            return _Seen(network, *read())
        if seen is None or not network.precomputes_like(seen.network):
            with self._preparing():
                inputs, labels = read()
                seen = _Seen(network, network.precomputed(inputs), labels)
            self._precomputed[state.tasks, split] = seen
        return seen

    @contextmanager
    def _preparing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.preparation_seconds += time.perf_counter() - start
