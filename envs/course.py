"""A stream of tasks made ready for one learner: what no action changes is computed once."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from ..corpora import Stream
from ..task_nets import Actions, Knowledge, Learner, RelationExtractor
from ..task_nets.learner import Lesson
from ..task_nets.rows import Rows

Split = Literal["train", "validation", "test"]


class Course:
    """Teaches a stream's tasks in order. Rows are read when first needed, a split at a time.

    With `refit`, the validation rows are trained on too, and so are no longer scored.
    """

    def __init__(self, stream: Stream, learner: Learner, refit: bool = False) -> None:
        self.stream, self.learner, self.refit = stream, learner, refit
        self._rows: dict[tuple[int, Split], Rows] = {}
        self._lessons: dict[int, Lesson] = {}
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
        if (task, split) not in self._rows:
            examples = getattr(self.stream.tasks[task], split)
            self._rows[task, split] = self.learner.read(examples, progress)
        return self._rows[task, split]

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
            self._lessons[task] = self.learner.lesson(knowledge, self.training_rows(task))
        return self.learner.learn(knowledge, self._lessons[task], actions, seed)

    def similarities(self, knowledge: Knowledge) -> np.ndarray:
        """Eq. 3 for the task that follows `knowledge`."""
        return self.learner.similarities(knowledge, self.training_rows(knowledge.tasks))

    def accuracy(self, knowledge: Knowledge, split: Split) -> float | None:
        """The percentage right over every task seen, or None without rows to score."""
        if self.refit and split == "validation":
            return None
        scored = [self.rows(task, split) for task in range(knowledge.tasks)]
        total = sum(len(rows) for rows in scored)
        right = sum(knowledge.count_right(rows) for rows in scored)
        return 100 * right / total if total else None

    def model(self, knowledge: Knowledge, seed: int) -> RelationExtractor:
        """`knowledge` as a model that predicts, saves and goes on learning."""
        tasks = range(knowledge.tasks)
        learned = [example for task in tasks for example in self.training_rows(task).examples]
        held_out = [] if self.refit else [self.rows(task, "validation") for task in tasks]
        learner = self.learner.without_cache()
        return RelationExtractor.from_knowledge(learner, knowledge, seed, learned, held_out)
