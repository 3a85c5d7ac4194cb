"""Reading a file of examples, whatever its layout."""

import os
from collections.abc import Iterator
from typing import TextIO

from ..errors import DataError
from ..example import Example
from .csv_rows import read_csv
from .json_rows import Record, json_container, read_json_document, read_json_lines
from .layouts import LAYOUTS
from .rows import row_example
from .semeval_rows import is_semeval, read_semeval

FilePath = str | os.PathLike[str]

_CONTAINERS = ("jsonl", "json", "csv", "semeval")
FORMATS = (*_CONTAINERS, "fewrel", "tacred", "tacred-hf", "opennre", "markers")

# Enough to hold a first row with the longest text, even if every character is escaped.
_START_CHARACTERS = 2**21


def read_examples(
    path: FilePath, *, format: str | None = None, labelled: bool = True
) -> Iterator[Example]:
    """Stream the examples of a UTF-8 file. Memory does not grow with its size.

    Args:
        format: one of ``FORMATS``. By default the content decides.
        labelled: whether a row without a relation, or a file without rows, is an error.

    Raises:
        DataError: naming the file, the row and the cause, when iteration reaches it.
    """
    if format is not None and format not in FORMATS:
        raise DataError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    return _examples(os.fspath(path), format, labelled)


def _examples(path: str, format: str | None, labelled: bool) -> Iterator[Example]:
    layout = format if format in LAYOUTS else None
    empty = True
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            for place, row, group in _records(file, format):
                empty = False
                origin = f"{path}, {place}"
                yield row_example(row, origin, labelled=labelled, layout=layout, group=group)
    except UnicodeDecodeError:
        raise DataError(
            f"{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
        ) from None
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    if empty and labelled:
        raise DataError(f"{path} has no rows")


def _records(file: TextIO, format: str | None) -> Iterator[Record]:
    if not file.seekable():
        raise DataError(f"cannot read {file.name}: it is a pipe; save the rows to a file first")
    start = file.read(_START_CHARACTERS)
    file.seek(0)
    if not start.strip() and len(start) < _START_CHARACTERS:
        return iter(())
    match format if format in _CONTAINERS else json_container(start):
        case "jsonl":
            return read_json_lines(file)
        case "json":
            return read_json_document(file, start)
        case "semeval":
            return read_semeval(file)
        case None if is_semeval(start):
            return read_semeval(file)
        case _:
            return read_csv(file)
