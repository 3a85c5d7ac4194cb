"""Where an environment gets the scenario of each run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import add

from torch import Tensor

from ..corpora import Example, Stream
from ..corpora.streams.uneven import TASKS, Side, UnevenStreams
from ..task_nets import Learner, Rows
from ..task_nets.encoders.projection import Projection
from .scenario import Scenario, Split

# Drawn streams have their frozen features projected on so many principal axes.
AXES = 128


class TaskOrders:
    """A run is an order of the tasks. The `source` is the environment's own.

    A prepared scenario is large, so only that one and the last other one are kept.
    """

    def __init__(self, load: Callable[[int], Stream], run: int, learner: Learner) -> None:
        self.source, self._load, self._run = Scenario(load(run), learner), load, run
        self._other = run, self.source

    def __len__(self) -> int:
        return len(self.source)

    def of(self, run: int, side: Side | None = None) -> Scenario:
        if run == self._run:
            return self.source
        if run != self._other[0]:
            stream = self._load(run)
            same = stream == self.source.stream
            self._other = run, self.source if same else Scenario(stream, self.source.learner)
        return self._other[1]


class DrawnStreams:
    """A run is one of the uneven streams that can be drawn from the `source`'s relations.

    All of a split's rows are read at once, so that a new stream has nothing to read.
    """

    def __init__(self, stream: Stream, side: Side, learner: Learner) -> None:
        self.source = Scenario(stream, learner)
        self.side: Side = side
        self._streams = UnevenStreams(stream)
        self._last: dict[tuple[Side, int], Scenario] = {}
        self._pools: dict[Split, tuple[Rows, dict[int, int]]] = {}

    def __len__(self) -> int:
        return TASKS

    def of(self, run: int, side: Side | None = None) -> Scenario:
        if (key := (side or self.side, run)) not in self._last:
            self._last = {key: Scenario(self._streams.draw(*key), self._learner, read=self._read)}
        return self._last[key]

    @cached_property
    def _learner(self) -> Learner:
        """Its projection is fitted on the training rows of all relations, without their labels."""
        learner = self.source.learner
        if not learner.featurizer.pools:
            return learner
        features = self._all(learner, "train").inputs
        assert isinstance(features, Tensor)
        projection = Projection.principal(features, AXES)
        return replace(learner, featurizer=learner.featurizer.projected(projection))

    def _all(self, learner: Learner, split: Split) -> Rows:
        tasks = self.source.stream.tasks
        return reduce(add, (learner.featurizer.read(getattr(task, split)) for task in tasks))

    def _read(self, examples: Sequence[Example], split: Split) -> Rows:
        if split not in self._pools:
            rows = self._all(self._learner, split)
            self._pools[split] = rows, {id(each): i for i, each in enumerate(rows.examples)}
        rows, places = self._pools[split]
        return rows.take([places[id(each)] for each in examples])
