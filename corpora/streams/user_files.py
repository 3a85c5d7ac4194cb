"""The user's own files as a stream of tasks."""

import functools
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import DataError
from ..example import Example, Span
from ..holdout import hold_out
from ..labels import NEGATIVE, Labels
from ..readers.files import FilePath
from ..sources import read_examples
from .stream import Splits, Stream, Task, by_relation, deal_tasks, task_of

_MAX_TASKS = 10
_HELD = 0.15
_TRAIN, _VALIDATION, _TEST = range(3)


def load_files(
    paths: FilePath | Sequence[FilePath],
    run: int = 0,
    split: int = 0,
    format: str | None = None,
    *,
    negative: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    skipped: Counter[str] | None = None,
) -> Stream:
    """Several files as one task each, or one file's relations dealt into up to ten tasks.

    Duplicate rows count once. About 15% of each relation is test and 15% validation, where it
    has enough rows, and a sentence is in one split only. ``run`` orders the relations of a single
    file; ``split`` chooses the held-out sentences. Spellings of a label are one relation, and
    ``negative`` declares a name for the negative class beside the usual ones. The other options
    are those of ``read_examples``.
    """
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise DataError("no data files were given")
    labels = Labels(negative=negative)
    read = functools.partial(
        read_examples, format=format, encoding=encoding, columns=columns, skipped=skipped
    )
    batches = _distinct_rows(labels.unified(read(file)) for file in files)
    if negative is not None:
        names = {row.relation: None for batch in batches for row in batch}
        if (negative := labels.name(negative)) not in names:
            raise DataError(
                f"no row has the negative class {negative!r}; "
                f"the labels are {', '.join(map(repr, names)):.200}"
            )
        # Strategies know the negative class by a usual name. The model gets this one back.
        batches = [Labels([NEGATIVE], negative).unified(batch) for batch in batches]
    sides = _sentence_sides(batches, split)
    splits = [_splits(batch, sides) for batch in batches]
    for file, relations in zip(files, splits, strict=True):
        if not any(train for train, _, _ in relations.values()):
            raise DataError(f"{file} has nothing to train on that is not in an earlier file")
    if len(files) == 1:
        tasks = _dealt(splits[0], run, labels)
    else:
        tasks = tuple(task_of(relations.values()) for relations in splits)
    name = Path(files[0]).stem + (f"+{len(files) - 1}" if len(files) > 1 else "")
    return Stream(name, tasks, validation_from_train=True, negative=negative)


def _distinct_rows(files: Iterable[list[Example]]) -> list[list[Example]]:
    """Each row in the first file that has it. A pair's labels replace those of earlier files."""
    labels: dict[tuple[str, Span, Span], set[str | None]] = {}
    batches = []
    for rows in files:
        given: dict[tuple[str, Span, Span], set[str | None]] = {}
        used = {row.relation for row in rows}
        for row in rows:
            pair = row.text, row.head, row.tail
            # A file that never uses a relation was not annotated for it.
            if not row.implied or used >= labels.get(pair, set()):
                given.setdefault(pair, set()).add(row.relation)
        labels |= given
        batches.append(rows)
    distinct = []
    for rows in batches:
        distinct.append([])
        for row in rows:
            if row.relation in (left := labels[row.text, row.head, row.tail]):
                left.remove(row.relation)
                distinct[-1].append(row)
    return distinct


def _sentence_sides(batches: Iterable[Sequence[Example]], split: int) -> dict[str, int]:
    """Each sentence's split. Files choose in turn, so that a later one leaves earlier tasks be."""
    sides: dict[str, int] = {}
    known: set[str] = set()
    for batch in batches:
        rest, test = hold_out((row for row in batch if row.text not in sides), _HELD, split)
        train, validation = hold_out(rest, _HELD / (1 - _HELD), split)
        for side, rows in ((_TRAIN, train), (_VALIDATION, validation), (_TEST, test)):
            sides.update((row.text, side) for row in rows)
        for relation, rows in by_relation(batch).items():
            # The one exception: a new relation found only in held-out sentences takes them back,
            # or it could never be learned.
            if relation not in known and all(sides[row.text] != _TRAIN for row in rows):
                sides.update((row.text, _TRAIN) for row in rows)
            known.add(relation)
    return sides


def _splits(batch: Iterable[Example], sides: dict[str, int]) -> dict[str, Splits]:
    splits: dict[str, Splits] = {}
    for relation, rows in by_relation(batch).items():
        train, validation, test = ([r for r in rows if sides[r.text] == side] for side in range(3))
        splits[relation] = train, validation, test
    return splits


def _dealt(splits: dict[str, Splits], run: int, labels: Labels) -> tuple[Task, ...]:
    positive = {name: rows for name, rows in splits.items() if not labels.is_negative(name)}
    negative = [rows for name, rows in splits.items() if labels.is_negative(name)]
    count = max(1, min(_MAX_TASKS, len(positive) // 2))
    tasks = []
    for index, task in enumerate(deal_tasks(positive, count, run)):
        share = slice(index, None, count)
        shares = [(train[share], held[share], test[share]) for train, held, test in negative]
        tasks.append(task_of([(task.train, task.validation, task.test), *shares]))
    return tuple(tasks)
