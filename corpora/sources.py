"""Examples and documents from files, and from whatever a Python caller has at hand."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .columns import Columns, checked_columns, field_keys
from .documents.document import Document
from .errors import DataError
from .example import BadRow, Example
from .readers.document_layouts import DOCUMENT_LAYOUTS
from .readers.files import DOCUMENT_FORMATS, FORMATS, FilePath, check_format, file_records
from .readers.layouts import LAYOUTS
from .readers.opening import shown_name
from .readers.records import Record, Records
from .readers.rows import record_documents, record_examples


def read_examples(
    path: FilePath,
    *,
    format: str | None = None,
    labelled: bool = True,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    skipped: Counter[str] | None = None,
) -> Iterator[Example]:
    """Stream the examples of a file, or of ``-`` for standard input, in constant memory.

    A document gives all of its pairs, negatives included.

    Args:
        format: one of ``FORMATS``. By default the content decides.
        labelled: whether a row without a relation, or a file without rows, is an error.
        encoding: the text's, if it is not UTF-8.
        columns: our fields' names in this file, such as ``{"text": "Satz"}``.
        skipped: counts what is passed over, by its reason.

    Raises:
        DataError: naming the file, the row and the cause, when iteration reaches it.
    """
    return _strictly(_examples(os.fspath(path), format, labelled, encoding, columns, skipped))


def as_examples(
    rows: Any,
    *,
    format: str | None = None,
    labelled: bool = True,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    skipped: Counter[str] | None = None,
) -> Iterator[Example]:
    """``read_examples``, also for Examples, Documents, dicts, a pandas frame or a dataset.

    Frames and Hugging Face datasets are known by their attributes, so neither library is
    imported. Errors count rows from 1.
    """
    return _strictly(_examples(rows, format, labelled, encoding, columns, skipped))


def examples_or_errors(
    rows: Any,
    *,
    format: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    skipped: Counter[str] | None = None,
) -> Iterator[Example | BadRow]:
    """``as_examples`` for rows that need no label, with a ``BadRow`` in place of each bad one.

    Only a fault of the whole file raises. A ``BadRow`` among ``rows`` is passed on.
    """
    return _examples(rows, format, False, encoding, columns, skipped)


def read_documents(
    path: FilePath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    skipped: Counter[str] | None = None,
) -> Iterator[Document | BadRow]:
    """Stream the documents of a file, a folder or ``-``, with a ``BadRow`` for each bad one.

    A plain text is one document, whose id is its path. ``format`` is one of ``DOCUMENT_FORMATS``,
    and the other options are as in ``read_examples``. Only a fault of the whole file raises.
    """
    check_format(format, DOCUMENT_FORMATS)
    names, skipped = checked_columns(columns), Counter() if skipped is None else skipped
    records = file_records(os.fspath(path), format, encoding, names, skipped, pairs=False)
    return record_documents(records, format if format in DOCUMENT_LAYOUTS else None, names, skipped)


def as_documents(items: Any, *, skipped: Counter[str] | None = None) -> Iterator[Document | BadRow]:
    """``read_documents`` for texts, dicts in any document layout, Documents, a frame or a dataset.

    One string is one text, and never a path: give a ``Path`` for a file. An item without an id
    is known as ``"row 1"`` and so on. A ``BadRow`` among ``items`` is passed on.
    """
    if isinstance(items, os.PathLike):
        return read_documents(items, skipped=skipped)
    items = [items] if isinstance(items, str | Mapping | Document) else items
    records = _records(items, False, ())
    return record_documents(records, None, (), Counter() if skipped is None else skipped)


def _examples(
    rows: Any,
    format: str | None,
    labelled: bool,
    encoding: str | None,
    columns: Mapping[str, str] | None,
    skipped: Counter[str] | None,
) -> Iterator[Example | BadRow]:
    check_format(format, FORMATS)
    names, skipped = checked_columns(columns), Counter() if skipped is None else skipped
    layout = format if format in LAYOUTS or format in DOCUMENT_LAYOUTS else None
    if not isinstance(rows, str | os.PathLike):
        return record_examples(_records(rows, labelled, names), layout, labelled, names, skipped)
    path = os.fspath(rows)
    records = file_records(path, format, encoding, names, skipped, pairs=True)
    examples = record_examples(records, layout, labelled, names, skipped)
    return _not_empty(examples, shown_name(path), skipped) if labelled else examples


def _not_empty(
    examples: Iterator[Example | BadRow], name: str, skipped: Counter[str]
) -> Iterator[Example | BadRow]:
    before = skipped.copy()
    if (first := next(examples, None)) is None:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in (skipped - before).items())
        raise DataError(f"{name} has no rows" + (f" (passed over {reasons})" if reasons else ""))
    yield first
    yield from examples


def _strictly(examples: Iterable[Example | BadRow]) -> Iterator[Example]:
    for example in examples:
        if isinstance(example, BadRow):
            raise DataError(example.error)
        yield example


def _records(rows: Any, labelled: bool, columns: Columns) -> Records:
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise DataError(
            f"expected a list of rows, a frame, a dataset or a path, not {type(rows).__name__}; "
            "put a single row in a list, and choose one split of a dataset"
        )
    if hasattr(rows, "itertuples"):
        rows = _frame_rows(rows, labelled, columns)
    features = getattr(rows, "features", None) or {}
    label = field_keys(tuple(features), columns).get("relation")
    names = getattr(features.get(label), "names", ())
    return (
        row if isinstance(row, BadRow) else Record(f"row {number}", row, label_names=names)
        for number, row in enumerate(rows, 1)
    )


def _frame_rows(frame: Any, labelled: bool, columns: Columns) -> Iterator[dict[str, Any]]:
    names = [str(name) for name in frame.columns]
    label = field_keys(tuple(names), columns).get("relation")
    cells = frame.itertuples(index=False, name=None)
    gaps = frame.isna().itertuples(index=False, name=None)
    for number, (values, missing) in enumerate(zip(cells, gaps, strict=True), 1):
        row = {n: None if gap else v for n, v, gap in zip(names, values, missing, strict=True)}
        if labelled and label and row[label] is None:
            raise DataError(
                f"row {number}: the relation is missing. pandas reads the labels NA and None as "
                "missing unless it is given keep_default_na=False"
            )
        yield row
