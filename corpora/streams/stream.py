"""A stream of tasks, and the seeded ways in which rows and relations are dealt into one."""

import functools
import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..errors import DataError
from ..example import Example, fingerprint

# One relation's training, validation and test rows.
type Splits = tuple[Sequence[Example], Sequence[Example], Sequence[Example]]


@dataclass(frozen=True)
class Task:
    """What is learned in one step. In each split, rows are grouped by relation."""

    train: tuple[Example, ...]
    validation: tuple[Example, ...]
    test: tuple[Example, ...]

    @functools.cached_property
    def relations(self) -> tuple[str, ...]:
        """The task's relations, in order of first appearance in ``train``."""
        return tuple(by_relation(self.train))


@dataclass(frozen=True)
class Stream:
    """Tasks in the order in which they are learned.

    ``validation_from_train`` says that the corpus has no validation split of its own: those rows
    were held out of the training rows, and the final pass trains on both. ``negative`` is the name
    of the negative class, where the user declared one.
    """

    name: str
    tasks: tuple[Task, ...]
    validation_from_train: bool
    negative: str | None = None

    @functools.cached_property
    def fingerprint(self) -> str:
        """A SHA-256 that changes with any row, its split, or the order of the tasks."""
        parts = [
            fingerprint(rows)
            for task in self.tasks
            for rows in (task.train, task.validation, task.test)
        ]
        return hashlib.sha256(f"{self.validation_from_train}{parts}".encode()).hexdigest()


def by_relation(examples: Iterable[Example]) -> dict[str, list[Example]]:
    """The labelled examples of each relation, in order of first appearance."""
    groups: dict[str, list[Example]] = {}
    for example in examples:
        if example.relation is not None:
            groups.setdefault(example.relation, []).append(example)
    return groups


def shuffled(rows: Iterable[Example], relation: str, split: int) -> list[Example]:
    """A relation's rows in the order from which its splits are cut, the same in every run."""
    order = list(rows)
    random.Random(f"{split}/{relation}").shuffle(order)
    return order


def relation_order(relations: Sequence[str], run: int) -> list[str]:
    """The field's ``run``-th order of ``relations``, which are listed by first appearance."""
    if run < 0:
        raise DataError(f"run must be 0 or more, not {run}")
    ranks = list(range(len(relations)))
    random.Random(2021 + 100 * run).shuffle(ranks)
    return [relation for _, relation in sorted(zip(ranks, relations, strict=True))]


def task_of(relations: Iterable[Splits]) -> Task:
    """The task made of these relations' rows."""
    relations = list(relations)
    return Task(*(tuple(row for splits in relations for row in splits[i]) for i in range(3)))


def deal_tasks(splits: Mapping[str, Splits], count: int, run: int) -> tuple[Task, ...]:
    """``count`` tasks, as equal in size as can be, over the ``run``-th order of the relations."""
    order = relation_order(list(splits), run)
    # Rounding up gives the spare relations to the first task before the last.
    cuts = [-(-len(order) * index // count) for index in range(count + 1)]
    return tuple(
        task_of(splits[relation] for relation in order[cuts[index] : cuts[index + 1]])
        for index in range(count)
    )


def cut_down(stream: Stream, tasks: int, rows: int) -> Stream:
    """The first ``tasks``, with each relation's first ``rows`` in every split."""

    def cut(split: Iterable[Example]) -> tuple[Example, ...]:
        return tuple(row for group in by_relation(split).values() for row in group[:rows])

    kept = (Task(cut(t.train), cut(t.validation), cut(t.test)) for t in stream.tasks[:tasks])
    return replace(stream, tasks=tuple(kept))
