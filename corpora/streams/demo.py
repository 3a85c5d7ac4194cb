"""A small stream that ships with the package: model-written, model-labelled sentences."""

import functools
import itertools
from pathlib import Path

from ..errors import DataError
from ..example import Example
from ..sources import read_examples
from .stream import Splits, Stream, by_relation, shuffled, task_of

_SENTENCES = Path(__file__).parents[1] / "demo" / "sentences.jsonl"

# Relations that are easily confused sit in different tasks, which is what makes a model forget.
_TASKS = (
    ("born_in", "founded", "parent_of", "wrote"),
    ("died_in", "leads", "child_of", "directed"),
    ("lives_in", "works_for", "spouse_of", "acquired"),
    ("headquartered_in", "studied_at", "sibling_of", "starred_in"),
)


def load_demo(run: int = 0, split: int = 0) -> Stream:
    """Four tasks of four relations, with 16/7/7 rows per relation. ``run`` orders the tasks."""
    if run < 0:
        raise DataError(f"run must be 0 or more, not {run}")
    splits: dict[str, Splits] = {}
    for relation, rows in by_relation(_examples()).items():
        rows = shuffled(rows, relation, split)
        splits[relation] = rows[:16], rows[16:23], rows[23:]
    orders = list(itertools.permutations(_TASKS))
    # A stride of 7 visits all 24 orders, and neighbouring runs begin with different tasks.
    order = orders[7 * run % len(orders)]
    tasks = tuple(task_of(splits[relation] for relation in task) for task in order)
    return Stream("demo", tasks, validation_from_train=False)


@functools.cache
def _examples() -> tuple[Example, ...]:
    return tuple(Example(e.text, e.head, e.tail, e.relation) for e in read_examples(_SENTENCES))
