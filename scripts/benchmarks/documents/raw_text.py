"""From raw text to triples with exact spans, and where the points are lost on the way."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

from ....corpora import Document, document_pairs
from ....task_nets import RelationExtractor
from ....task_nets.extraction.tagger import Tagger
from ....task_nets.models.books.entity_types import type_key
from .teaching import Figures

FIELDS = ("document", "head_start", "head_end", "tail_start", "tail_end", "relation")


def raw_text(model: RelationExtractor, scored: Sequence[Document], tagger: Tagger) -> Figures:
    """Each row of triples differs from the one above in one thing, so its drop is that thing's."""
    given = [replace(each, id=number) for number, each in enumerate(scored)]
    true = {
        (each.id, *entities[head].span, *entities[tail].span, relation)
        for each in given
        if (entities := each.entities)
        for head, tail, relation in each.relations or ()
    }
    raw = [Document(each.text, id=each.id) for each in given]
    tagged = [each for each, _ in tagger.documents(raw, Counter())]
    unsplit = [replace(each, relations=None, sentences=None) for each in given]
    found = _spans(tagged)
    fewer = [
        replace(each, entities=[e for e in each.entities or () if (each.id, e.span) in found])
        for each in unsplit
    ]
    pairs = {(d.id, *p.head.span, *p.tail.span) for d in tagged for p in document_pairs(d)}

    def triples(documents: Sequence[Document]) -> set[tuple[Any, ...]]:
        return {tuple(map(t.get, FIELDS)) for t in model.extract(documents, ner=tagger.name)}

    rows = {
        "triples: given entities and sentences": (triples(given), true),
        "triples: our sentences": (triples(unsplit), true),
        "triples: less the entities that the tagger misses": (triples(fewer), true),
        "triples: from raw text": (triples(raw), true),
        "ceiling: a perfect model on the tagger's spans": (
            {t for t in true if t[:-1] in pairs},
            true,
        ),
        "tagger: spans": (found, _spans(given)),
        "tagger: spans and types": (_typed(tagged), _typed(given)),
    }
    return [{"what": what, **_scores(*sets)} for what, sets in rows.items()]


def _spans(documents: Sequence[Document]) -> set[tuple[Any, ...]]:
    return {each[:2] for each in _typed(documents)}


def _typed(documents: Sequence[Document]) -> set[tuple[Any, ...]]:
    return {(d.id, e.span, type_key(e.type or "")) for d in documents for e in d.entities or ()}


def _scores(found: Set[Any], true: Set[Any]) -> dict[str, float]:
    wholes = {"precision": len(found), "recall": len(true), "F1": (len(found) + len(true)) / 2}
    return {name: 100 * len(found & true) / (whole or 1) for name, whole in wholes.items()}
