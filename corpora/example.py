"""One sentence with a pair of mentions: the row that everything else consumes."""

import hashlib
import json
import operator
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import DataError

type Span = tuple[int, int]

MAX_TEXT_CHARACTERS = 100_000


@dataclass(frozen=True, slots=True)
class Example:
    """A text, two mentions in it and, to learn from, the relation between them.

    Attributes:
        head, tail: ``(start, end)`` in characters, end exclusive. They may nest or overlap.
        fields: the user's row as given, JSON-serialisable. Ignored in comparisons.
        origin: where the row came from, such as ``"rows.csv, line 7"``. Ignored in comparisons.
        head_type, tail_type: the entities' types, where given. Ignored in comparisons.
        implied: whether the pair is negative only because its document does not annotate it.
            Ignored in comparisons.
    """

    text: str
    head: Span
    tail: Span
    relation: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    origin: str = field(default="", compare=False, repr=False)
    head_type: str | None = field(default=None, compare=False)
    tail_type: str | None = field(default=None, compare=False)
    implied: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        try:
            check_text(self.text)
            object.__setattr__(self, "head", checked_span(self.text, self.head, "head"))
            object.__setattr__(self, "tail", checked_span(self.text, self.tail, "tail"))
            if self.relation is not None:
                check_string(self.relation, "relation")
        except DataError as error:
            raise DataError(f"{self.origin}: {error}" if self.origin else str(error)) from None

    @property
    def head_text(self) -> str:
        return self.text[self.head[0] : self.head[1]]

    @property
    def tail_text(self) -> str:
        return self.text[self.tail[0] : self.tail[1]]


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row or a document that cannot be used, in a stream that goes on without it.

    Attributes:
        fields: what could be read of it, JSON-serialisable and maybe empty.
        error: where it came from, and what is wrong with it.
    """

    fields: Mapping[str, Any]
    error: str


def fingerprint(examples: Iterable[Example]) -> str:
    """The SHA-256, in hex, of the examples' texts, spans and relations, in order."""
    digest = hashlib.sha256()
    for example in examples:
        row = (example.text, example.head, example.tail, example.relation)
        digest.update(json.dumps(row).encode())
    return digest.hexdigest()


def check_text(text: object) -> None:
    """Refuse a text that cannot be encoded."""
    if isinstance(text, str) and len(text) > MAX_TEXT_CHARACTERS:
        raise DataError(
            f"the text has {len(text):,} characters and the limit is {MAX_TEXT_CHARACTERS:,}; "
            "split it into passages"
        )
    check_string(text, "text")


def checked_span(text: str, span: Any, role: str) -> Span:
    """``span`` as two plain integers, provided that it covers something in ``text``."""
    try:
        start, end = map(operator.index, span)
    except TypeError, ValueError:
        raise DataError(
            f"the {role} must be [start, end] in whole numbers, not {reprlib.repr(span)}"
        ) from None
    if start < 0 or end > len(text):
        raise DataError(
            f"the {role} [{start}, {end}] is outside the text, which has {len(text)} characters"
        )
    if end <= start or text[start:end].isspace():
        raise DataError(f"the {role} [{start}, {end}] is blank (the end is exclusive)")
    return start, end


def check_string(value: object, role: str) -> None:
    """Refuse what is not a string, is blank, or cannot be written to a file."""
    if not isinstance(value, str):
        raise DataError(f"the {role} must be a string, not {reprlib.repr(value)}")
    if not value or value.isspace():
        raise DataError(f"the {role} is blank")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise DataError(
            f"the {role} has half of a character (a lone surrogate) at position {error.start}"
        ) from None
