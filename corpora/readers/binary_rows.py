"""Streaming the rows of Excel workbooks and Parquet files."""

import contextlib
import datetime
import io
import itertools
import json
import warnings
from collections.abc import Iterator
from typing import Any

from ..columns import ADVICE, Columns, field_keys
from ..errors import DataError
from .records import Record, Records
from .tables import find_header


def binary_container(file: Any, name: str) -> str | None:
    """``"xlsx"``, ``"parquet"`` or None, from the first bytes."""
    start = file.peek(8)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{name} is an old or locked Office file; save it as .xlsx or as text")
    if start.startswith(b"%PDF-"):
        raise DataError(f"{name} is a PDF; save its text as a text file")
    return {b"PK\x03\x04": "xlsx", b"PAR1": "parquet"}.get(start[:4])


def read_xlsx(file: Any, name: str, columns: Columns, pairs: bool) -> Records:
    """The rows of the one visible sheet that has our columns."""
    import openpyxl

    with _refusing(name, "an .xlsx workbook"):
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(_seekable(file), read_only=True, data_only=True)
        tables, refusal = {}, None
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                try:
                    lines = ([cells] for cells in _cells(sheet))
                    if found := find_header(lines, name, columns, pairs):
                        tables[sheet.title] = sheet, found
                except DataError as error:
                    refusal = refusal or error
        if not tables:
            raise refusal or DataError(f"{name}: no sheet has a column 'text'. {ADVICE}")
        if len(tables) > 1:
            raise DataError(
                f"{name} has rows on the sheets {', '.join(tables)}; "
                "save the one to use as a file of its own, or hide the others"
            )
        [(sheet, (above, _, header))] = tables.values()
        for number, cells in itertools.islice(enumerate(_cells(sheet), 1), above + 1, None):
            if (row := header.row(cells)) is not None:
                yield Record(f"{name}, row {number}", row)


def read_parquet(file: Any, name: str, columns: Columns) -> Records:
    """The rows of a Parquet file, with the label names that Hugging Face keeps in its schema."""
    try:
        from pyarrow import parquet
    except ImportError:
        raise DataError(f"{name} is a Parquet file; to read it, pip install pyarrow") from None
    with _refusing(name, "a Parquet file"):
        table = parquet.ParquetFile(_seekable(file))
        schema = table.schema_arrow
        about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        label = field_keys(tuple(schema.names), columns).get("relation")
        names = about.get("info", {}).get("features", {}).get(label, {}).get("names", ())
        rows = (row for batch in table.iter_batches(256) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield Record(f"{name}, row {number}", row, label_names=names)


@contextlib.contextmanager
def _refusing(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    # Both libraries answer a damaged file with whatever their parsers happen to raise.
    except Exception as error:
        raise DataError(f"{name} is damaged, or is not {kind} ({error!s:.200})") from None


def _seekable(file: Any) -> Any:
    """Both layouts keep their index at the end, which a pipe and gzip cannot go to."""
    direct = isinstance(file, io.BufferedReader) and file.seekable()
    return file if direct else io.BytesIO(file.read())


def _cells(sheet: Any) -> Iterator[list[str]]:
    from openpyxl.utils.escape import unescape

    # Some programs state a sheet's size wrongly, and rows past it would be lost.
    sheet.reset_dimensions()
    for values in sheet.iter_rows(values_only=True):
        yield [unescape(_shown(value)) for value in values]


def _shown(value: object) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)
