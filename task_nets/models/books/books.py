"""All of a model's bookkeeping, and what a batch of rows means for it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ....corpora import Example, is_negative
from ...tensors import Tensors
from ..scores.metrics import Evaluation
from .entity_types import EntityTypes
from .ledger import Ledger, pair_hash
from .schema import Schema


@dataclass(frozen=True)
class Batch:
    """The `fresh` rows to learn, and the `wrong` ones to unlearn, both labelled with classes.

    `emptied` classes have no other rows. `several` are the pairs with more than one label, as
    their rows, and `corrections` counts pairs by their earlier and their new relation.
    """

    fresh: list[Example]
    wrong: list[Example]
    emptied: set[str]
    skipped: int
    several: list[list[Example]]
    corrections: Counter[tuple[str, str]]
    books: Books


@dataclass(frozen=True)
class Books:
    """`rows` counts each class's, and `scores` has each relation's latest held-out ones."""

    schema: Schema = field(default_factory=Schema)
    ledger: Ledger = field(default_factory=Ledger)
    types: EntityTypes = field(default_factory=EntityTypes)
    rows: Mapping[str, int] = field(default_factory=dict)
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    history: tuple[Mapping[str, Any], ...] = ()

    def admit(self, examples: Sequence[Example], negative: str | None = None) -> Batch:
        """A pair's labels in this batch replace any earlier ones."""
        schema = self.schema.declaring(negative)
        given = schema.labels().unified(examples)
        schema, classes = schema.extended(dict.fromkeys(str(each.relation) for each in given))
        pairs: dict[int, list[Example]] = {}
        for example in dict.fromkeys(given):
            pairs.setdefault(pair_hash(example), []).append(example)
        earlier, fresh, wrong, several = self.ledger.earlier(given), [], [], []
        corrections: Counter[tuple[str, str]] = Counter()
        for key, rows in pairs.items():
            rows = [each for each in rows if not each.implied] or rows
            before, now = (
                [schema.names[c] for c in earlier.get(key, ())],
                [e.relation for e in rows],
            )
            # A document that does not mention a relation anywhere was not annotated for it.
            if rows[0].implied and not classes.keys() >= set(before):
                continue
            replaced = [name for name in before if name not in now]
            # Rows that were learned as a relation's, before their label was declared negative.
            moved = any(
                schema.names[c] == schema.negative and not is_negative(c)
                for c in earlier.get(key, ())
            )
            if replaced or moved:
                wrong += [replace(rows[0], relation=name) for name in earlier[key]]
                corrections.update((name, str(now[0])) for name in replaced[:1])
            new = [each for each in rows if replaced or moved or each.relation not in before]
            several += [rows] if len(rows) > 1 and new else []
            fresh += [_labelled(each, classes[str(each.relation)]) for each in new]

        counts = Counter(self.rows) - Counter(str(each.relation) for each in wrong)
        emptied = self.rows.keys() - counts.keys()
        counts.update(str(each.relation) for each in fresh)
        ledger, types = self.ledger.updated(fresh, wrong), self.types.updated(fresh, wrong)
        books = replace(self, schema=schema, ledger=ledger, types=types, rows=counts)
        return Batch(fresh, wrong, emptied, len(given) - len(fresh), several, corrections, books)

    def of(self, classes: Sequence[str]) -> Books:
        """With only these classes, in the classifier's order."""
        schema = self.schema.of(classes)
        return Books(
            schema,
            self.ledger.of(classes),
            self.types.of(classes),
            {name: self.rows[name] for name in classes},
            {name: self.scores[name] for name in schema.relations if name in self.scores},
            self.history,
        )

    def noting(self, held_out: Evaluation | None = None, **event: Any) -> Books:
        scores = {
            name: {"held_out": s.rows, "precision": s.precision, "recall": s.recall, "f1": s.f1}
            for name, s in (held_out.relations if held_out else {}).items()
        }
        return replace(self, scores={**self.scores, **scores}, history=(*self.history, event))

    def renamed(self, old: str, new: str) -> Books:
        """A merged relation's scores were another's, so it has none until it learns again."""
        old, schema = self.schema.find(old), self.schema.renamed(old, new)
        new = next(schema.names[c] for c, name in self.schema.names.items() if name == old)
        merged = len(schema.relations) < len(self.schema.relations)
        scores = {new if name == old else name: each for name, each in self.scores.items()}
        scores = {name: each for name, each in scores.items() if not (merged and name == new)}
        books = replace(self, schema=schema, scores=scores)
        return books.noting(action="merge" if merged else "rename", relation=old, to=new)

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        classes = list(self.schema.names)
        description = {
            "names": list(self.schema.names.values()),
            "declared_negative": self.schema.declared,
            "rows": [self.rows[name] for name in classes],
            "entity_types": self.types.counts,
            "scores": self.scores,
            "history": self.history,
        }
        return description, self.ledger.saved(classes)

    @classmethod
    def restored(cls, classes: Sequence[str], saved: dict[str, Any], tensors: Tensors) -> Books:
        return cls(
            Schema(dict(zip(classes, saved["names"], strict=True)), saved["declared_negative"]),
            Ledger.restored(tensors, classes),
            EntityTypes(saved["entity_types"]),
            dict(zip(classes, saved["rows"], strict=True)),
            saved["scores"],
            tuple(saved["history"]),
        )


def _labelled(example: Example, label: str) -> Example:
    return example if example.relation == label else replace(example, relation=label)
