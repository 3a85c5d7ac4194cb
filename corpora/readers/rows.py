"""Turning the user's rows, in any layout, into examples or into documents."""

import itertools
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..columns import ADVICE, Columns, keyed
from ..documents.document import Document
from ..documents.pairs import document_pairs
from ..errors import DataError
from ..example import BadRow, Example
from ..values import Row, as_name, plain
from .document_layouts import DOCUMENT_LAYOUTS, detect_document, is_label_studio
from .layouts import LAYOUTS, detect_layout, mention_types, tacred_edition
from .records import Record, Records

# An export of these has the documents that are still to be annotated too.
_TOOLS = ("label-studio", "prodigy", "brat")
# Two in three of the LDC's rows have a mention of one token, so this many without is no chance.
_TACRED_EVIDENCE_ROWS = 20


def record_examples(
    records: Records, layout: str | None, labelled: bool, columns: Columns, skipped: Counter[str]
) -> Iterator[Example | BadRow]:
    """Each row's example and each document's pairs, or what is wrong with it.

    ``layout`` is a name in ``LAYOUTS`` or ``DOCUMENT_LAYOUTS``. By default a row's keys decide.
    """
    for record in records if layout else _with_tacred_edition(records):
        if isinstance(record, BadRow):
            yield record
            continue
        found, fields, chosen = record.row, {}, record.layout or layout
        origin = getattr(found, "origin", "") or record.origin
        try:
            if not isinstance(found, Example | Document):
                fields = _fields(found)
                row = _keyed(fields, columns)
                chosen = chosen or detect_layout(row) or detect_document(row) or "own"
                if chosen in DOCUMENT_LAYOUTS:
                    found = DOCUMENT_LAYOUTS[chosen](row, skipped)
                else:
                    found = _example(row, fields, chosen, record)
            if isinstance(found, Document) and found.entities is None and chosen in _TOOLS:
                skipped["documents without an accepted annotation"] += 1
                continue
            _check(found, labelled, fields)
        except DataError as error:
            # An Example has put its origin first already.
            yield BadRow(fields, f"{origin}: {str(error).removeprefix(f'{origin}: ')}")
            continue
        if isinstance(found, Example):
            yield found
        else:
            yield from (pair.example for pair in document_pairs(_named(found, origin), skipped))


def record_documents(
    records: Records, layout: str | None, columns: Columns, skipped: Counter[str]
) -> Iterator[Document | BadRow]:
    """Each row as a document, or what is wrong with it. A string is a raw text."""
    for record in records:
        if isinstance(record, BadRow):
            yield record
            continue
        found, fields = record.row, {}
        try:
            if isinstance(found, str):
                found = Document(found)
            elif not isinstance(found, Document):
                fields = _fields(found)
                row = _keyed(fields, columns)
                raw = "spert" if "tokens" in row and "text" not in row else "documents"
                found = DOCUMENT_LAYOUTS[layout or detect_document(row) or raw](row, skipped)
        except DataError as error:
            yield BadRow(fields, f"{record.origin}: {error}")
        else:
            yield _named(found, record.origin)


def _fields(row: object) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise DataError(f"a row must be an object with named fields, not {reprlib.repr(row)}")
    return plain(row)


def _keyed(fields: Row, columns: Columns) -> Row:
    if columns and is_label_studio(fields):
        return {**fields, "data": keyed(fields["data"], columns)}
    return keyed(fields, columns)


def _example(row: Row, fields: Row, layout: str, record: Record) -> Example:
    located = LAYOUTS[layout](row)
    listed_under = record.group if layout in ("fewrel", "markers") else None
    relation = _relation(row.get("relation", listed_under), record.label_names)
    head, tail = mention_types(row)
    return Example(*located, relation, fields, record.origin, head, tail)


def _relation(label: object, names: Sequence[str]) -> str | None:
    if names and isinstance(label, int):
        if label >= len(names):
            raise DataError(f"label {label} has no name; the dataset names {len(names)} labels")
        # Hugging Face marks a row without a label by -1.
        return names[label] if label >= 0 else None
    return None if label is None else as_name(label, "relation") or None


def _check(found: Example | Document, labelled: bool, fields: Row) -> None:
    if isinstance(found, Example):
        if labelled and found.relation is None:
            advice = f". {ADVICE}" if fields and "relation" not in fields else ""
            raise DataError(f"the row has no 'relation'{advice}")
    elif found.entities is None:
        raise DataError("the document has no 'entities'; `extract` can find them")
    elif labelled and found.relations is None:
        raise DataError("the document has no 'relations'; give an empty list if none holds")


def _named(document: Document, origin: str) -> Document:
    """A document without an id is known by where it came from."""
    origin = document.origin or origin
    return replace(document, origin=origin, id=origin if document.id is None else document.id)


def _with_tacred_edition(records: Records) -> Records:
    """Settle whether TACRED's ends are inclusive from the first rows, as one alone may not show."""

    def tacred_row(record: Record | BadRow) -> Row | None:
        row = record.row if isinstance(record, Record) else None
        if not isinstance(row, Mapping) or "subj_start" not in row:
            return None
        try:
            row = keyed(plain(row), ())
        except DataError:
            return None
        return row if detect_layout(row) == "tacred" else None

    for first in records:
        if isinstance(first, BadRow) or (row := tacred_row(first)) is None:
            yield first
            continue
        seen: list[Record | BadRow] = [first]
        edition = tacred_edition(row)
        while not edition and len(seen) < _TACRED_EVIDENCE_ROWS and (more := next(records, None)):
            seen.append(more)
            edition = tacred_edition(other) if (other := tacred_row(more)) else None
        if not edition and (row.get("relation") is None or len(seen) == _TACRED_EVIDENCE_ROWS):
            raise DataError(
                f"{first.origin}: TACRED's ends are inclusive in the LDC's edition and exclusive "
                "in Hugging Face's, and these rows do not show which they are. Give --format "
                "tacred or --format tacred-hf (in Python, as_examples(rows, format=...))"
            )
        for record in itertools.chain(seen, records):
            if edition == "tacred-hf" and isinstance(record, Record) and tacred_row(record):
                record = record._replace(layout=edition)
            yield record
