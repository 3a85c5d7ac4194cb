"""The pairs of a document, as examples."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..example import MAX_TEXT_CHARACTERS, Example, Span
from ..labels import NEGATIVE
from ..mentions import trimmed
from .document import Document, Entity
from .sentences import sentence_spans, spans_between

MAX_SENTENCE_ENTITIES = 30


@dataclass(frozen=True, slots=True)
class Pair:
    """An example, and where its head, its tail and its text are in the document."""

    example: Example
    head: Entity
    tail: Entity
    sentence: Span


def document_pairs(document: Document, skipped: Counter[str] | None = None) -> Iterator[Pair]:
    """Every ordered pair within a sentence, and every annotated pair, sentence by sentence.

    In a labelled document, a pair comes once for each of its labels, or else as an implied
    negative. An annotated pair across sentences has the whole stretch of them as its text.
    Past ``MAX_SENTENCE_ENTITIES`` in a sentence, an entity is paired with the nearest on each side
    and with those it is annotated with. ``skipped`` counts what is passed over.
    """
    skipped = Counter() if skipped is None else skipped
    entities, labels = _annotations(document, skipped)
    if len(entities) < 2:
        skipped["documents with fewer than two entities"] += 1
        return
    if document.sentences is None:
        sentences = sentence_spans(document.text, entities, skipped)
    else:
        sentences = spans_between(document.text, (s for s, _ in document.sentences), entities)
    starts = [start for start, _ in sentences]
    homes = [bisect.bisect_right(starts, entity.start) - 1 for entity in entities]
    # Under the first and the last sentence of a text, the annotated pairs that have that text.
    stretches: dict[Span, set[Span]] = {(home, home): set() for home in homes}
    for pair in labels:
        stretches.setdefault((homes[min(pair)], homes[max(pair)]), set()).add(pair)
    for (first, last), annotated in sorted(stretches.items()):
        pairs = annotated
        if first == last:
            members = range(bisect.bisect_left(homes, first), bisect.bisect_right(homes, first))
            pairs = annotated | _neighbours(members)
            if far := len(members) * (len(members) - 1) - len(pairs):
                skipped[f"far pairs in sentences of over {MAX_SENTENCE_ENTITIES} entities"] += far
        start, end = sentence = sentences[first][0], sentences[last][1]
        if end - start > MAX_TEXT_CHARACTERS:
            skipped[f"pairs in a text of over {MAX_TEXT_CHARACTERS:,} characters"] += len(pairs)
            continue
        text = document.text[start:end]
        for pair in sorted(pairs):
            head, tail = entities[pair[0]], entities[pair[1]]
            implied = document.relations is not None and pair not in labels
            for label in labels.get(pair, [NEGATIVE if implied else None]):
                example = Example(
                    text,
                    (head.start - start, head.end - start),
                    (tail.start - start, tail.end - start),
                    label,
                    pair_fields(document, text, start, head, tail),
                    document.origin,
                    head.type,
                    tail.type,
                    implied,
                )
                yield Pair(example, head, tail, sentence)


def pair_fields(
    document: Document, text: str, start: int, head: Entity, tail: Entity
) -> dict[str, Any]:
    """A pair as a flat row, whose ``text`` begins at ``start``. Offsets are the document's."""
    fields = {"document": document.id, "text": text, "sentence_start": start}
    for role, entity in (("head", head), ("tail", tail)):
        fields |= {
            role: document.text[entity.start : entity.end],
            f"{role}_start": entity.start,
            f"{role}_end": entity.end,
            f"{role}_type": entity.type,
            f"{role}_id": entity.id,
        }
    return fields


def _annotations(
    document: Document, skipped: Counter[str]
) -> tuple[list[Entity], dict[Span, list[str]]]:
    """The distinct entities in the text's order, and the labels of pairs of indices into them."""
    given = document.entities or ()
    spans = [trimmed(document.text, (int(entity.start), int(entity.end))) for entity in given]
    distinct: dict[Span, Entity] = {}
    for span, entity in zip(spans, given, strict=True):
        distinct.setdefault(span, Entity(*span, entity.type, entity.id))
    if repeats := len(given) - len(distinct):
        skipped["entities with the same span as another, which stands for both"] += repeats
    index = {span: number for number, span in enumerate(sorted(distinct))}
    labels: dict[Span, list[str]] = defaultdict(list)
    for head, tail, label in document.relations or ():
        if spans[head] == spans[tail]:
            skipped["relations from an entity to itself"] += 1
            continue
        known = labels[index[spans[head]], index[spans[tail]]]
        if label is None:
            skipped["relations without a label"] += 1
        elif label not in known:
            known.append(label)
    return [distinct[span] for span in index], labels


def _neighbours(members: range) -> set[Span]:
    reach = MAX_SENTENCE_ENTITIES - 1
    return {
        (head, tail)
        for at, head in enumerate(members)
        for tail in members[max(at - reach, 0) : at + reach + 1]
        if head != tail
    }
