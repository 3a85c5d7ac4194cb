"""The document layouts in JSON: how each one gives its entities and relations."""

import itertools
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from ..columns import ADVICE, ROLES
from ..documents.document import Document, Entity, Relation
from ..documents.entities import as_entities, placed
from ..errors import DataError
from ..example import Span, check_string
from ..mentions import same_name, stripped, token_span, token_starts
from ..values import (
    Row,
    as_name,
    as_span,
    as_tokens,
    first_of,
    listed,
    optional_id,
    optional_name,
    required,
    unescaped,
    whole,
)

_ID_KEYS = ("id", "document", "doc_id", "doc_key", "orig_id", "_id")


def detect_document(row: Row) -> str | None:
    """The name in ``DOCUMENT_LAYOUTS`` that fits the row's keys, if it has annotations."""
    if is_label_studio(row):
        return "label-studio"
    if isinstance(row.get("sentences"), list) and "text" not in row:
        return "dygie"
    if "entities" in row:
        return "spert" if _counts_tokens(row) else "documents"
    if "text" not in row:
        return None
    match row:
        case {"spans": list()} | {"answer": "accept" | "reject" | "ignore"}:
            return "prodigy"
        case {"relations": [{"head_span": _}, *_]}:
            return "prodigy"
    return "documents" if "relations" in row else None


def is_label_studio(row: Row) -> bool:
    """Whether ``row`` is a task, whose text is one level down."""
    return isinstance(row.get("data"), dict) and "text" not in row


def read_own(row: Row, skipped: Counter[str]) -> Document:
    """``text``, and if wanted ``entities``, and ``relations`` that index them or name their ids."""
    text = _text(row)
    if row.get("relations") is None:
        entities = (
            None if row.get("entities") is None else as_entities(text, listed(row, "entities"))
        )
        return Document(text, entities, None, _id(row))
    entities = placed(text, listed(row, "entities"))
    return Document(text, entities, _indexed(row, entities), _id(row))


def read_spert(row: Row, skipped: Counter[str]) -> Document:
    """One sentence of ``tokens``, with ``entities`` whose ends are exclusive."""
    tokens = unescaped(as_tokens(required(row, "tokens")))
    text, starts = " ".join(tokens), token_starts(tokens)
    entities = [
        _entity(token_span(starts, _span(entity), "entity"), entity)
        for entity in listed(row, "entities", dict)
    ]
    relations = None if row.get("relations") is None else _indexed(row, entities)
    given = None if row.get("entities") is None else entities
    return Document(text, given, relations, _id(row), sentences=((0, len(text)),))


def read_dygie(row: Row, skipped: Counter[str]) -> Document:
    """``sentences`` of tokens. Indices count through the document, and ends are inclusive."""
    sentences = [unescaped(as_tokens(tokens)) for tokens in listed(row, "sentences") if tokens]
    tokens = list(itertools.chain.from_iterable(sentences))
    starts, entities, relations = token_starts(tokens), _BySpan(), []

    def span(first: Any, last: Any) -> Span:
        first, last = as_span([first, last], "entity")
        return token_span(starts, (first, last + 1), "entity")

    for first, last, kind in _per_sentence(row, "ner", ("start", "end", "type")):
        entities.index(Entity(*span(first, last), optional_name(kind)))
    for a, b, c, d, label in _per_sentence(row, "relations", ("start", "end") * 2 + ("label",)):
        head, tail = entities.index(Entity(*span(a, b))), entities.index(Entity(*span(c, d)))
        relations.append(Relation(head, tail, _label(label)))
    skipped += Counter(
        {
            "DyGIE coreference clusters": len(listed(row, "clusters")),
            "DyGIE events": sum(map(len, listed(row, "events", list))),
        }
    )
    firsts = itertools.accumulate(map(len, sentences), initial=0)
    return Document(
        " ".join(tokens),
        entities.found if entities.found or row.get("ner") is not None else None,
        None if row.get("relations") is None else relations,
        _id(row),
        sentences=tuple(
            token_span(starts, ends, "sentence") for ends in itertools.pairwise(firsts)
        ),
    )


def read_prodigy(row: Row, skipped: Counter[str]) -> Document:
    """``spans``, and ``relations`` from ``head_span`` to ``child_span``, if they were accepted."""
    text = _text(row)
    if row.get("answer") in ("reject", "ignore"):
        return Document(text, id=_id(row))
    entities, relations = _BySpan(), []

    def index(span: Any) -> int:
        if not isinstance(span, dict):
            raise DataError(f"a span must have 'start' and 'end', not {reprlib.repr(span)}")
        # These offsets are those of tokens, which may be parts of words.
        start, end = stripped(text, _span(span), "span")
        if isinstance(name := span.get("text"), str) and not same_name(text[start:end], name):
            raise DataError(
                f"the span [{start}, {end}] should be {reprlib.repr(name)}, and is "
                f"{reprlib.repr(text[start:end])}; the text has changed since it was annotated"
            )
        return entities.index(_entity((start, end), span))

    for span in listed(row, "spans"):
        index(span)
    for link in listed(row, "relations", dict):
        head, tail = (index(required(link, key)) for key in ("head_span", "child_span"))
        relations.append(Relation(head, tail, _label(link.get("label"))))
    labelled = row.get("relations") is not None or row.get("_view_id") == "relations"
    given = entities.found if labelled or row.get("spans") is not None else None
    return Document(text, given, relations if labelled else None, _id(row))


def read_label_studio(row: Row, skipped: Counter[str]) -> Document:
    """A task of the JSON export, under its ground-truth annotation or else its latest."""
    given = listed(row, "annotations" if "annotations" in row else "completions", dict)
    kept = [one for one in given if not first_of(one, "was_cancelled", "skipped")]
    kept.sort(
        key=lambda a: (
            bool(a.get("ground_truth")),
            str(first_of(a, "updated_at", "created_at") or ""),
        )
    )
    results = listed(kept[-1], "result", dict) if kept else []
    text, paragraphs = _task_text(required(row, "data"), results)
    skipped += Counter(
        {
            "cancelled annotations": len(given) - len(kept),
            "further annotations of a document, beside the one used": len(kept[1:]),
        }
    )
    if not kept:
        return Document(text, id=_id(row))
    regions, links = {}, []
    for number, result in enumerate(results):
        value = result.get("value")
        if result.get("type") == "relation":
            links.append(result)
        elif isinstance(value, dict) and (region := _region(value, paragraphs)):
            name = optional_id(result.get("id"))
            # A comment or a choice on a region repeats its id, and has no type.
            if name not in regions or (region["type"] and not regions[name]["type"]):
                regions[(number,) if name is None else name] = region | {"id": name}
        else:
            skipped["Label Studio results that are neither a span of text nor a relation"] += 1
    index, relations = {name: at for at, name in enumerate(regions)}, []
    for link in links:
        head, tail = (index.get(optional_id(link.get(key))) for key in ("from_id", "to_id"))
        if head is None or tail is None:
            skipped["relations to a missing entity"] += 1
            continue
        ways = {"left": [(tail, head)], "bi": [(head, tail), (tail, head)]}
        for pair in ways.get(str(link.get("direction")), [(head, tail)]):
            relations += [
                Relation(*pair, _label(name)) for name in listed(link, "labels") or [None]
            ]
    return Document(text, placed(text, regions.values()), relations, _id(row))


DOCUMENT_LAYOUTS: dict[str, Callable[[Row, Counter[str]], Document]] = {
    "documents": read_own,
    "label-studio": read_label_studio,
    "prodigy": read_prodigy,
    "spert": read_spert,
    "dygie": read_dygie,
}


class _BySpan:
    """The entities of a layout whose relations give spans, and not indices."""

    def __init__(self) -> None:
        self.found, self._index = list[Entity](), dict[Span, int]()

    def index(self, entity: Entity) -> int:
        if entity.span not in self._index:
            self._index[entity.span] = len(self.found)
            self.found.append(entity)
        return self._index[entity.span]


def _counts_tokens(row: Row) -> bool:
    """Whether a row with ``entities`` is SpERT's. One with a text too must look like it."""
    tokens, entities = row.get("tokens"), row["entities"]
    if "text" not in row or not isinstance(tokens, list) or not isinstance(entities, list):
        return "text" not in row and tokens is not None
    ends = [entity.get("end") if isinstance(entity, dict) else None for entity in entities]
    return set(map(type, tokens)) == {str} and all(
        isinstance(end, int) and end <= len(tokens) for end in ends
    )


def _text(row: Row) -> str:
    text = required(row, "text", f". {ADVICE}")
    if not isinstance(text, str) or text.strip():
        check_string(text, "text")
    return text


def _id(row: Row) -> str | int | None:
    return optional_id(first_of(row, *_ID_KEYS))


def _span(entity: Row) -> Span:
    return as_span([entity.get("start"), entity.get("end")], "entity")


def _entity(span: Span, fields: Row) -> Entity:
    # In Prodigy, `type` is the kind of annotation, and `label` the entity's type.
    kind, name = first_of(fields, "label", "type"), fields.get("id")
    return Entity(*span, optional_name(kind), optional_id(name))


def _label(label: Any) -> str | None:
    return None if label is None else as_name(label, "relation") or None


def _indexed(row: Row, entities: Iterable[Entity]) -> list[Relation]:
    named = {entity.id: at for at, entity in enumerate(entities) if isinstance(entity.id, str)}
    relations = []
    for link in listed(row, "relations", dict):
        if (label := _label(first_of(link, "relation", "type", "label"))) is None:
            raise DataError(f"the relation {reprlib.repr(link)} has no 'relation'")
        head, tail = (
            named[end]
            if isinstance(end := link.get(role), str) and end in named
            else whole(end, f"a relation's '{role}', unless it is an entity's id,")
            for role in ROLES
        )
        relations.append(Relation(head, tail, label))
    return relations


def _per_sentence(row: Row, key: str, shape: tuple[str, ...]) -> Iterable[list[Any]]:
    for item in itertools.chain.from_iterable(listed(row, key, list)):
        if not isinstance(item, list) or len(item) < len(shape):
            raise DataError(
                f"'{key}' must list [{', '.join(shape)}] by sentence, not {reprlib.repr(item)}"
            )
        yield item[: len(shape)]


def _task_text(data: Any, results: list[Row]) -> tuple[str, list[int]]:
    """A task's text and, if it is a list of paragraphs, where each begins in that."""
    if not isinstance(data, dict):
        raise DataError(f"a task's 'data' must be an object, not {reprlib.repr(data)}")
    targets = {str(result["to_name"]) for result in results if "to_name" in result} & data.keys()
    texts = [key for key, value in data.items() if isinstance(value, str | list)]
    # The export does not say which field was shown, but the names of its parts often do.
    if len(targets) == 1 and "text" not in data:
        texts = list(targets)
    key = texts[0] if "text" not in data and len(texts) == 1 else "text"
    value = required(data, key, f". {ADVICE}")
    if not isinstance(value, list):
        return _text({"text": value}), []
    parts = [_text(part) for part in listed(data, key, dict)]
    return "\n\n".join(parts), list(itertools.accumulate((len(p) + 2 for p in parts), initial=0))


def _region(value: Row, paragraphs: list[int]) -> dict[str, Any] | None:
    """A region of text as a mention, or None for anything else, such as a choice or a blank."""
    name = value.get("text") if isinstance(value.get("text"), str) else None
    if "start" not in value or (name is not None and not name.replace("\\n", "").strip()):
        return None
    start, end = _span(value)
    if "startOffset" in value:
        if not 0 <= start <= end < len(paragraphs):
            raise DataError(f"a region is in paragraph {end}, which the task does not have")
        first, last = as_span([value["startOffset"], value.get("endOffset")], "entity")
        start, end = paragraphs[start] + first, paragraphs[end] + last
    # Label Studio writes a line break in a region's text as a backslash and an n.
    if name is not None and len(name) != end - start:
        name = name.replace("\\n", "\n")
    kinds = listed(value, "paragraphlabels" if "paragraphlabels" in value else "labels")
    return {"start": start, "end": end, "name": name, "type": next(iter(kinds), None)}
