"""Entities from mentions as people and taggers give them."""

import bisect
import itertools
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..errors import DataError
from ..example import Example, Span, check_text
from ..mentions import closest_pair, places, splits_word, stripped
from ..values import Row, as_span, first_of, optional_id, optional_name, plain
from .document import Entity

MAX_MENTIONS = 100

_TAG = re.compile(r"(?:([BIESLU])-)?(.*)", re.DOTALL)


def as_entities(text: str, mentions: Iterable[Any]) -> list[Entity]:
    """One entity for each distinct mention, in the order given.

    A mention is a name, ``[start, end]``, ``[start, end, type]``, an ``Entity``, a dict with
    ``start`` and ``end`` or a ``name`` (and a ``type`` and an ``id`` if wanted), a spaCy span, or
    an item of a transformers pipeline's output, whose word pieces are joined into whole words.
    """
    return _distinct(placed(text, _joined(text, mentions)))


def mention_pairs(text: str, mentions: Iterable[Any]) -> list[Example]:
    """An unlabelled example for every ordered pair of ``as_entities``, head first.

    At most ``MAX_MENTIONS`` are taken, since the pairs grow with the square of their number.
    """
    check_text(text)
    mentions = _joined(text, mentions)
    if len(mentions) > MAX_MENTIONS:
        raise DataError(
            f"there are {len(mentions)} mentions and the limit is {MAX_MENTIONS}; "
            "split the text into passages"
        )
    return [
        Example(text, head.span, tail.span, head_type=head.type, tail_type=tail.type)
        for head, tail in itertools.permutations(_distinct(placed(text, mentions)), 2)
    ]


def placed(text: str, mentions: Iterable[Any]) -> list[Entity]:
    """Exactly one entity for each mention, so that indices into the list still hold."""
    described = list(map(_described, mentions))
    options = [
        [stripped(text, mention.span, "mention")]
        if isinstance(mention, Entity)
        else places(text, mention, "mention")
        for mention in described
    ]
    return [
        Entity(*span, mention.type, mention.id)
        if isinstance(mention, Entity)
        else Entity(
            *span,
            optional_name(first_of(mention, "label", "type")),
            optional_id(mention.get("id")),
        )
        for mention, span in zip(described, _chosen(options), strict=True)
    ]


def _described(mention: Any) -> Entity | Row:
    if isinstance(mention, Entity):
        return mention
    if hasattr(mention, "start_char"):
        name = getattr(mention, "kb_id_", None) or getattr(mention, "id_", None)
        found = {"type": getattr(mention, "label_", None), "id": name}
        found["name"] = getattr(mention, "text", None)
        return plain({"start": mention.start_char, "end": mention.end_char, **found})
    if not isinstance(mention, str | Mapping | Sequence) and not hasattr(mention, "tolist"):
        raise DataError(f"a mention must be a name or have offsets, not {reprlib.repr(mention)}")
    match plain(mention):
        case dict(fields):
            # Beside the text that it covers, an entity's name is more likely a canonical one.
            return fields | {"name": first_of(fields, "text", "name")}
        case [start, end, str(kind)]:
            return {"pos": [start, end], "type": kind}
        case list(offsets):
            return {"pos": offsets}
        case name:
            return {"name": name or " "}


def _chosen(options: list[list[Span]]) -> list[Span]:
    """One span for each mention: outside the longer mentions if it can be, and near the rest."""
    inner, reach = set(), 0
    for span in sorted({s for spans in options for s in spans}, key=lambda s: (s[0], -s[1])):
        if span[1] <= reach:
            inner.add(span)
        reach = max(reach, span[1])
    options = [[span for span in spans if span not in inner] or spans for spans in options]
    settled = [spans[0] for spans in options if len(spans) == 1]
    if not settled and options:
        other = next((spans for spans in options if spans != options[0]), options[0][:1])
        settled = closest_pair(options[0], other)
    edges = sorted(itertools.chain.from_iterable(settled))

    def distance(span: Span) -> int:
        at = bisect.bisect_left(edges, span[0])
        return min(max(span[0] - e, e - span[1], 0) for e in edges[max(at - 1, 0) : at + 1])

    return [min(spans, key=distance) for spans in options]


def _distinct(entities: Iterable[Entity]) -> list[Entity]:
    first: dict[Span, Entity] = {}
    for entity in entities:
        first.setdefault(entity.span, entity)
    return list(first.values())


def _joined(text: str, mentions: Iterable[Any]) -> list[Any]:
    """``mentions``, with what a transformers pipeline tagged made into entities of whole words."""
    if isinstance(mentions, str | Mapping) or not isinstance(mentions, Iterable):
        raise DataError(f"the mentions must be a list, not one {type(mentions).__name__}")
    joined: list[Any] = []
    last, closed = None, False
    for mention in mentions:
        if not isinstance(mention, Mapping) or not (
            "entity_group" in mention or ("entity" in mention and "word" in mention)
        ):
            joined.append(mention)
            last = None
            continue
        grouped = "entity_group" in mention
        tag = _TAG.fullmatch(str(mention["entity_group" if grouped else "entity"]))
        assert tag
        start, end = as_span(plain([mention.get("start"), mention.get("end")]), "mention")
        # SentencePiece can make a piece of a space alone.
        if tag[0] == "O" or (0 <= start <= end <= len(text) and not text[start:end].strip()):
            continue
        start, end = stripped(text, (start, end), "mention")
        prefix, kind = ("B", tag[0]) if grouped else (tag[1] or "I", tag[2])
        if last and last.start <= start < end <= last.end:
            continue
        while splits_word(text, start):
            start -= 1
        while splits_word(text, end):
            end += 1
        follows = last and prefix in "IEL" and kind == last.type and not closed
        if (
            last
            and last.start <= start
            and (start < last.end or (follows and not text[last.end : start].strip()))
        ):
            joined[-1] = last = replace(last, end=end)
        else:
            joined.append(last := Entity(start, end, kind or None))
        closed = prefix in "ESLU"
    return joined
