"""Examples from whatever a Python caller has at hand."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .errors import DataError
from .example import Example
from .readers.files import read_examples
from .readers.rows import field_name, row_example


def as_examples(rows: Any, *, labelled: bool = True) -> Iterator[Example]:
    """Stream Examples, dicts in any layout, a pandas frame, a Hugging Face dataset or a file.

    Frames and datasets are known by their attributes, so neither library is imported.
    With ``labelled``, a row without a relation is an error. Errors count rows from 1.
    """
    if isinstance(rows, str | os.PathLike):
        return read_examples(rows, labelled=labelled)
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise DataError(
            f"expected a list of rows, a frame, a dataset or a path, not {type(rows).__name__}; "
            "put a single row in a list, and choose one split of a dataset"
        )
    if hasattr(rows, "itertuples"):
        return _examples(_frame_rows(rows, labelled), labelled, label_names=[])
    features = getattr(rows, "features", None) or {}
    labels = [feature for name, feature in features.items() if field_name(name) == "relation"]
    return _examples(rows, labelled, getattr(labels[0], "names", []) if labels else [])


def _examples(rows: Iterable[Any], labelled: bool, label_names: list[str]) -> Iterator[Example]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Example):
            yield row_example(row, f"row {number}", labelled=labelled, label_names=label_names)
        elif labelled and row.relation is None:
            raise DataError(f"{row.origin or f'row {number}'}: the row has no 'relation'")
        else:
            yield row


def _frame_rows(frame: Any, labelled: bool) -> Iterator[dict[str, Any]]:
    names = [str(name) for name in frame.columns]
    labels = [name for name in names if field_name(name) == "relation"]
    cells = frame.itertuples(index=False, name=None)
    gaps = frame.isna().itertuples(index=False, name=None)
    for number, (values, missing) in enumerate(zip(cells, gaps, strict=True), 1):
        row = {n: None if gap else v for n, v, gap in zip(names, values, missing, strict=True)}
        if labelled and labels and row[labels[0]] is None:
            raise DataError(
                f"row {number}: the relation is missing. pandas reads the labels NA and None as "
                "missing unless it is given keep_default_na=False"
            )
        yield row
