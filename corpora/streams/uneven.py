"""Endlessly many streams of uneven tasks, drawn from one corpus's relations."""

import random
import zlib
from typing import Literal, get_args

from ..errors import DataError
from .stream import Splits, Stream, by_relation, task_of

Side = Literal["train", "test"]
TASKS, FIRST_SIZE = 10, 4
# Each later task has one of these numbers of relations, and every task one of these of rows each.
SIZES, ROWS = (1, 1, 2, 4, 8, 16), (20, 100, 420)


class UnevenStreams:
    """Every stream belongs to the "train" side or to the "test" side, and never to both."""

    def __init__(self, source: Stream) -> None:
        self.source = source
        train, validation, test = (
            by_relation(row for task in source.tasks for row in getattr(task, split))
            for split in ("train", "validation", "test")
        )
        self.relations: dict[str, Splits] = {
            name: (train[name], validation.get(name, []), test.get(name, []))
            for name in sorted(train)
            if name in validation
        }
        if len(self.relations) < (least := FIRST_SIZE + TASKS - 1):
            raise DataError(
                f"Uneven streams need {least} relations with validation rows, and "
                f"{source.name} has {len(self.relations)}."
            )

    def draw(self, side: Side, number: int) -> Stream:
        chance = random.Random(f"{side}/{number}")
        plan = self._plan(chance)
        while get_args(Side)[zlib.crc32(repr(plan).encode()) % 2] != side:
            plan = self._plan(chance)

        def cut(name: str, rows: int) -> Splits:
            train, validation, test = self.relations[name]
            start = chance.randrange(max(1, len(train) - rows + 1))
            return train[start : start + rows], validation, test

        tasks = tuple(task_of(cut(name, rows) for name in names) for names, rows in plan)
        name = f"{self.source.name}, {side} stream {number}"
        return Stream(name, tasks, self.source.validation_from_train, self.source.negative)

    def _plan(self, chance: random.Random) -> list[tuple[list[str], int]]:
        """Each task's relations, and its training rows for each."""
        left, plan = chance.sample(list(self.relations), len(self.relations)), []
        for later in reversed(range(TASKS)):
            sizes = [size for size in SIZES if size <= len(left) - later] if plan else [FIRST_SIZE]
            size = chance.choice(sizes)
            plan.append((left[:size], chance.choice(ROWS)))
            left = left[size:]
        return plan
