"""FewRel's relations and rows as the two few-shot protocols deal them."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from ..errors import DataError
from .fewrel import TRAIN
from .stream import relation_order

# Positions among a relation's 700 shuffled rows.
BASE_TRAIN, BASE_VALIDATION, BASE_TEST = range(550), range(550, 600), range(600, 700)
WAYS, QUERIES = 5, 5
_VALIDATION_RELATIONS, _TEST_RELATIONS = 10, 16
CONTINUAL_RUNS = 6
_TASK_RELATIONS, _FIRST_TASK_ROWS, _LATER_TASK_ROWS = 10, 100, 5


@dataclass(frozen=True)
class RelationSplit:
    base: Sequence[str]
    novel_validation: Sequence[str]
    novel_test: Sequence[str]


@dataclass(frozen=True)
class FewShotEpisode:
    """Positions: of the `novel` relations among those on offer, and of rows within a relation.

    `support` and `novel_queries` have a list per novel relation, `base_queries` per base one.
    """

    novel: list[int]
    support: list[list[int]]
    novel_queries: list[list[int]]
    base_queries: list[list[int]]


def split_relations(relations: Sequence[str], seed: int) -> RelationSplit:
    """Of FewRel's relations in order, the last 16 (val_wiki's) test, and 10 others validate."""
    rest = list(relations[:-_TEST_RELATIONS])
    random.Random(seed).shuffle(rest)
    cut = _VALIDATION_RELATIONS
    return RelationSplit(rest[cut:], rest[:cut], relations[-_TEST_RELATIONS:])


def read_relation_split(path: Path, relations: Sequence[str]) -> RelationSplit:
    """From a JSON object with the lists "base", "novel_validation" and "novel_test"."""
    names = [field.name for field in fields(RelationSplit)]
    try:
        content = json.loads(path.read_bytes())
        groups = [[str(relation) for relation in content[name]] for name in names]
    except ValueError as error:
        raise DataError(f"{path} is not valid JSON: {error}") from None
    except KeyError, TypeError:
        raise DataError(f"{path} must be a JSON object with the lists {', '.join(names)}") from None
    listed = [relation for group in groups for relation in group]
    for relation in listed:
        if relation not in relations or listed.count(relation) > 1:
            raise DataError(f"{path}: {relation!r} is listed twice, or is not in FewRel")
    if min(map(len, groups)) < WAYS:
        raise DataError(f"{path}: each list needs at least {WAYS} relations")
    return RelationSplit(*groups)


def few_shot_episodes(
    base: tuple[int, int], novel: tuple[int, int], shots: int, count: int, seed: int
) -> Iterator[FewShotEpisode]:
    """`base` and `novel` are each a number of relations, and of rows that each offers."""
    chance = random.Random(f"{seed}/{shots}")
    for _ in range(count):
        drawn = [chance.sample(range(novel[1]), shots + QUERIES) for _ in range(WAYS)]
        yield FewShotEpisode(
            chance.sample(range(novel[0]), WAYS),
            [rows[:shots] for rows in drawn],
            [rows[shots:] for rows in drawn],
            [chance.sample(range(base[1]), QUERIES) for _ in range(base[0])],
        )


def continual_few_shot(relations: Sequence[str], run: int) -> Iterator[dict[str, list[int]]]:
    """Tasks of 10 relations, each with the positions of its rows: 100 in the first, then 5."""
    order, chance = relation_order(relations, run), random.Random(run)
    for start in range(0, len(order), _TASK_RELATIONS):
        count = _LATER_TASK_ROWS if start else _FIRST_TASK_ROWS
        names = order[start : start + _TASK_RELATIONS]
        yield {name: chance.sample(range(TRAIN.stop), count) for name in names}
