"""The rows of a file, whatever holds them."""

import os
from collections import Counter

from ..columns import Columns
from ..documents.document import Document
from ..errors import DataError
from ..values import optional_name
from .binary_rows import binary_container, read_parquet, read_xlsx
from .brat import is_brat, read_brat
from .csv_rows import read_csv
from .document_layouts import DOCUMENT_LAYOUTS
from .json_rows import json_container, read_json_document, read_json_lines
from .opening import Text, open_bytes, shown_name
from .records import Record, Records
from .semeval_rows import is_semeval, read_semeval

type FilePath = str | os.PathLike[str]

_CONTAINERS = ("jsonl", "json", "csv", "semeval", "text")
_ROW_LAYOUTS = ("fewrel", "tacred", "tacred-hf", "opennre", "markers")
FORMATS = (*_CONTAINERS[:4], *_ROW_LAYOUTS, *DOCUMENT_LAYOUTS, "brat")
DOCUMENT_FORMATS = ("text", *_CONTAINERS[:3], *DOCUMENT_LAYOUTS, "brat")

# Any content could be a plain text, so among documents the file's name has a say.
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json"}


def file_records(
    path: str,
    format: str | None,
    encoding: str | None,
    columns: Columns,
    skipped: Counter[str],
    *,
    pairs: bool,
) -> Records:
    """Stream the rows of a file, a brat folder or ``-``. Only a fault of the whole file raises.

    Args:
        pairs: whether the rows are to become examples. If not, a plain text is one document.
    """
    if format == "brat" or (format is None and path != "-" and is_brat(path)):
        yield from read_brat(path, encoding, skipped)
        return
    name = shown_name(path)
    with open_bytes(path) as file:
        match binary_container(file, name):
            case "xlsx":
                yield from read_xlsx(file, name, columns, pairs)
            case "parquet":
                yield from read_parquet(file, name, columns)
            case _:
                yield from _text_records(Text(file, name, encoding), path, format, columns, pairs)


def check_format(format: str | None, choices: tuple[str, ...]) -> None:
    """Refuse a format that is not one of ``choices``."""
    if format is not None and format not in choices:
        raise DataError(f"unknown format {format!r}; choose from {', '.join(choices)}")


def _text_records(
    text: Text, path: str, format: str | None, columns: Columns, pairs: bool
) -> Records:
    container = format if format in _CONTAINERS else json_container(text, columns)
    if container is None and pairs:
        container = "semeval" if is_semeval(text.opening(1)) else "csv"
    elif container is None:
        suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
        container = _SUFFIXES.get(suffix, "jsonl" if format else "text")
    if container == "text":
        return iter([Record(text.name, Document(text.whole(), id=optional_name(path)))])
    if text.is_blank():
        return iter(())
    match container:
        case "jsonl":
            return read_json_lines(text)
        case "json":
            return read_json_document(text, columns)
        case "semeval":
            return read_semeval(text)
        case _:
            return read_csv(text, columns, pairs)
