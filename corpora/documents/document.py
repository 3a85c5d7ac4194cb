"""A text of any length, with its entities and the relations between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import DataError
from ..example import Span, check_string, checked_span


@dataclass(frozen=True, slots=True)
class Entity:
    """A mention, from ``start`` to ``end`` in characters, end exclusive."""

    start: int
    end: int
    type: str | None = None
    id: str | int | None = None

    @property
    def span(self) -> Span:
        return self.start, self.end


class Relation(NamedTuple):
    """Two indices into a document's entities, and their label.

    Without a label the pair is known to be related, so it is not taken for a negative.
    """

    head: int
    tail: int
    relation: str | None


@dataclass(frozen=True, slots=True)
class Document:
    """A text. Without ``relations`` it is unlabelled, and without ``entities`` it is raw.

    Attributes:
        origin: where it came from, such as ``"news.jsonl, line 7"``. Ignored in comparisons.
        sentences: their spans in order, where the layout has them. Otherwise they are found.
    """

    text: str
    entities: Sequence[Entity] | None = None
    relations: Sequence[Relation] | None = None
    id: str | int | None = None
    origin: str = field(default="", compare=False, repr=False)
    sentences: Sequence[Span] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or self.text.strip():
            check_string(self.text, "text")
        if self.entities is not None:
            object.__setattr__(self, "entities", tuple(self.entities))
        for entity in self.entities or ():
            if not isinstance(entity, Entity):
                raise DataError("a Document takes Entity objects, which as_entities makes")
            checked_span(self.text, entity.span, "entity")
        if self.relations is not None:
            object.__setattr__(self, "relations", tuple(Relation(*r) for r in self.relations))
        count = len(self.entities or ())
        for head, tail, label in self.relations or ():
            if not (0 <= head < count and 0 <= tail < count):
                raise DataError(
                    f"a relation joins entities {head} and {tail}, but the document has {count}, "
                    "counted from 0"
                )
            if label is not None:
                check_string(label, "relation")
