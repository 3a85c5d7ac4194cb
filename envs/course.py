"""A stream of tasks made ready for one learner: what no action changes is computed once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from torch import Tensor

from ..corpora import Example, Stream
from ..task_nets import Actions, Knowledge, Learner, RelationExtractor
from ..task_nets.featurizer import Inputs, join
from ..task_nets.lessons import Lesson
from ..task_nets.network import TaskNetwork
from ..task_nets.rows import Rows, label_numbers
from ..task_nets.subspace import Projection

Split = Literal["train", "validation", "test"]
Seen = tuple[list[Example], Inputs | Projection]


class Course:
    """Teaches a stream's tasks in order. Rows are read when first needed, a split at a time.

    With `refit`, the validation rows are trained on too, and so are no longer scored.
    `preparation_seconds` is the time spent so far on what later passes reuse.
    """

    def __init__(self, stream: Stream, learner: Learner, refit: bool = False) -> None:
        self.stream, self.learner, self.refit = stream, learner, refit
        self._rows: dict[tuple[int, Split], Rows] = {}
        self._lessons: dict[int, Lesson] = {}
        self._projects = learner.recipe.memory == "statistics"
        self._projections: dict[tuple[int, str], tuple[TaskNetwork, Seen]] = {}
        self.preparation_seconds = 0.0
        self._first: dict[int, Knowledge] = {}

    def __len__(self) -> int:
        return len(self.stream.tasks)

    def final(self) -> "Course":
        """The course that builds the final model."""
        if not self.stream.validation_from_train:
            return self
        course = Course(self.stream, self.learner, refit=True)
        course._rows = self._rows
        return course

    def rows(
        self, task: int, split: Split, progress: Callable[[int], object] = lambda rows: None
    ) -> Rows:
        if (task, split) in self._rows:
            return self._rows[task, split]
        rows = self.learner.read(getattr(self.stream.tasks[task], split), progress)
        # Features that only lessons and projections need are left in the cache, whose one copy
        # all workers share. States are mapped from it, and so shared too.
        cached = self.learner.featurizer.cache is not None
        if not (cached and self._projects and isinstance(rows.inputs, Tensor)):
            self._rows[task, split] = rows
        return rows

    def training_rows(self, task: int) -> Rows:
        rows = self.rows(task, "train")
        return rows + self.rows(task, "validation") if self.refit else rows

    def first(self, seed: int) -> Knowledge:
        """Task 1, learned from the pretrained weights. It has no decision."""
        if seed not in self._first:
            self._first[seed] = self.learn(self.learner.start(), None, seed)
        return self._first[seed]

    def learn(self, knowledge: Knowledge, actions: Actions | None, seed: int) -> Knowledge:
        """Learn the task that follows `knowledge`, which is left as it is."""
        task = knowledge.tasks
        if task not in self._lessons:
            with self._preparing():
                self._lessons[task] = self.learner.lesson(knowledge, self.training_rows(task))
        return self.learner.learn(knowledge, self._lessons[task], actions, seed)

    def similarities(self, knowledge: Knowledge) -> np.ndarray:
        """Eq. 3 for the task that follows `knowledge`."""
        task = knowledge.tasks
        seen = self._seen(knowledge, "train", lambda: [self.training_rows(task)])
        return self.learner.similarities(knowledge, *seen)

    def marks(self, knowledge: Knowledge, split: Split) -> tuple[Tensor, Tensor]:
        """Whether each row of every task seen is classified rightly, and its label, (rows,)."""
        tasks = range(knowledge.tasks)
        examples, inputs = self._seen(
            knowledge, split, lambda: [self.rows(t, split) for t in tasks]
        )
        labels = label_numbers(examples, knowledge.relations)
        return knowledge.network.scores(inputs).argmax(dim=1) == labels, labels

    def accuracy(self, knowledge: Knowledge, split: Split) -> float | None:
        """The percentage right over every task seen, or None without rows to score."""
        if self.refit and split == "validation":
            return None
        right, _ = self.marks(knowledge, split)
        return 100 * int(right.sum()) / len(right) if len(right) else None

    def model(self, knowledge: Knowledge, seed: int) -> RelationExtractor:
        """`knowledge` as a model that predicts, saves and goes on learning."""
        tasks = range(knowledge.tasks)
        learned = [example for task in tasks for example in self.training_rows(task).examples]
        held_out = [] if self.refit else [self.rows(task, "validation") for task in tasks]
        learner = self.learner.without_cache()
        return RelationExtractor.from_knowledge(learner, knowledge, seed, learned, held_out)

    def _seen(self, knowledge: Knowledge, split: Split, read: Callable[[], list[Rows]]) -> Seen:
        """The rows that `read` gives, taken as far as no action changes them."""
        key, network = (knowledge.tasks, split), knowledge.network
        if key in self._projections and network.projects_like(self._projections[key][0]):
            return self._projections[key][1]
        with self._preparing(counted=self._projects):
            parts = read()
            examples = [example for part in parts for example in part.examples]
            inputs = join([part.inputs for part in parts])
            if not (self._projects and examples and network.funnel.trained):
                return examples, inputs
            self._projections[key] = network, (examples, network.projection(inputs))
        return self._projections[key][1]

    @contextmanager
    def _preparing(self, counted: bool = True) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.preparation_seconds += counted * (time.perf_counter() - start)
