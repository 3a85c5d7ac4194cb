"""FewRel (Han et al., 2018) as ten tasks of eight relations."""

import errno
from pathlib import Path

from ..errors import DataError
from ..example import Example
from ..folders import cache_folder, data_folder
from ..readers.layouts import locate_fewrel
from .corpus_files import read_corpus_file
from .stream import Splits, Stream, by_relation, deal_tasks, shuffled

URL = (
    "https://raw.githubusercontent.com/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data/"
)
CHECKSUMS = {
    "train_wiki.json": "8e9e58a05d559be773cbe18a8d4a16ba17e6d397663f9f05a056f894a94b92c1",
    "val_wiki.json": "76bb44c2485b6faed358a3ce040eadafcc8a8835245cd7e6afc1bef672d4a0bf",
}
_RELATIONS, _ROWS = 80, 700
TRAIN, VALIDATION, TEST = slice(420), slice(420, 560), slice(560, None)


def load_fewrel(run: int = 0, split: int = 0) -> Stream:
    """The stream in the ``run``-th task order, with 420/140/140 rows per relation."""
    relations = fewrel_relations()
    if len(relations) != _RELATIONS or any(len(rows) != _ROWS for rows in relations.values()):
        raise DataError(
            f"FewRel has {_RELATIONS} relations of {_ROWS} rows each, but the files in "
            f"{data_folder('fewrel') or cache_folder() / 'fewrel'} have {len(relations)} "
            f"relations and {sum(map(len, relations.values())):,} rows"
        )
    splits: dict[str, Splits] = {}
    for relation, rows in relations.items():
        rows = shuffled(rows, relation, split)
        splits[relation] = rows[TRAIN], rows[VALIDATION], rows[TEST]
    return Stream("fewrel", deal_tasks(splits, 10, run), validation_from_train=False)


def fewrel_relations() -> dict[str, list[Example]]:
    """Each relation's rows in file order: ``train_wiki``'s 64, then ``val_wiki``'s 16.

    They come from ``$CONTINUAL_RE_DATA/fewrel`` if that exists, else from a checksummed download.
    """
    folder = data_folder("fewrel")
    paths = [folder / name if folder else _download(name) for name in CHECKSUMS]
    return by_relation(row for path in paths for row in read_corpus_file(path, locate_fewrel))


def _download(name: str) -> Path:
    # Imported here because it is slow to import and most runs download nothing.
    import pooch

    folder = cache_folder() / "fewrel"
    try:
        return Path(pooch.retrieve(URL + name, f"sha256:{CHECKSUMS[name]}", name, folder))
    except OSError as error:
        cause = _cause(error, folder)
    except ValueError:
        cause = "what arrived has the wrong checksum"
    raise DataError(
        f"cannot download FewRel's {name}: {cause}. Try again, or get "
        f"{' and '.join(CHECKSUMS)} from {URL} and put them in {folder}"
    )


def _cause(error: OSError, folder: Path) -> str:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, exceptions.ConnectionError | exceptions.Timeout):
        return "there is no network connection to the server"
    if isinstance(error, exceptions.RequestException):
        return "the download broke off"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full"
    return f"{folder} cannot be written to ({error.strerror or 'permission denied'})"
