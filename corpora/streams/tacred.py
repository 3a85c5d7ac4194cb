"""TACRED (Zhang et al., 2017) as ten tasks of four relations.

The LDC licenses this corpus, so it is read from the user's folder and never downloaded.
"""

from collections.abc import Iterator

from ..errors import DataError
from ..example import Example
from ..folders import data_folder
from ..readers.layouts import locate_markers, locate_tacred
from .corpus_files import read_corpus_file
from .stream import Splits, Stream, by_relation, deal_tasks, shuffled

_LDC_FILES = ("train.json", "dev.json", "test.json")
_MARKER_FILES = "data_with_marker*.json"
_LEFT_OUT = ("no_relation", "per:country_of_death")
_RELATIONS, _MAX_TEST, _MAX_TRAIN = 40, 41, 320


def load_tacred(run: int = 0, split: int = 0) -> Stream:
    """The stream in the ``run``-th task order.

    A fifth of each relation's rows, at most 41, are test. At most 320 of the rest are training
    rows, of which the last 15% are held out for validation.
    """
    relations = by_relation(row for row in _rows() if row.relation not in _LEFT_OUT)
    if len(relations) != _RELATIONS:
        raise DataError(
            f"TACRED has {_RELATIONS} relations besides {' and '.join(_LEFT_OUT)}, "
            f"but the files in {data_folder('tacred')} have {len(relations)}"
        )
    splits: dict[str, Splits] = {}
    for relation, rows in relations.items():
        rows = shuffled(rows, relation, split)
        tested = min(len(rows) // 5, _MAX_TEST)
        train = rows[tested : tested + _MAX_TRAIN]
        kept = len(train) - len(train) * 15 // 100
        splits[relation] = train[:kept], train[kept:], rows[:tested]
    return Stream("tacred", deal_tasks(splits, 10, run), validation_from_train=True)


def _rows() -> Iterator[Example]:
    folder = data_folder("tacred")
    if folder and (marked := sorted(folder.glob(_MARKER_FILES))):
        if len(marked) > 1:
            raise DataError(f"{folder} has {len(marked)} files named {_MARKER_FILES}; keep one")
        yield from read_corpus_file(marked[0], locate_markers)
    elif folder and any((folder / name).exists() for name in _LDC_FILES):
        for name in _LDC_FILES:
            yield from read_corpus_file(folder / name, locate_tacred)
    else:
        raise DataError(
            "TACRED is licensed by the LDC and cannot be downloaded. Set CONTINUAL_RE_DATA to a "
            f"folder whose tacred/ holds either {', '.join(_LDC_FILES)} or one {_MARKER_FILES}"
        )
