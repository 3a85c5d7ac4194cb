"""The row layouts: how each one says where the head and the tail are."""

import re
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

from ..columns import ADVICE, MENTION_FIELDS, ROLES
from ..errors import DataError
from ..example import Span, check_text
from ..mentions import (
    closest_pair,
    places,
    same_name,
    splits_word,
    stripped,
    token_span,
    token_starts,
    trimmed,
)
from ..values import (
    Row,
    as_name,
    as_span,
    as_tokens,
    first_of,
    optional_name,
    required,
    unescaped,
    whole,
)

type Located = tuple[str, Span, Span]

_TACRED_KEYS = ("subj_start", "subj_end", "obj_start", "obj_end")
_TOKEN_MARKERS = ("[E11]", "[E12]", "[E21]", "[E22]")
_TAGS = ("<e1>", "</e1>", "<e2>", "</e2>")


def detect_layout(row: Row) -> str | None:
    """The name in ``LAYOUTS`` that fits the row's keys, or None if it has no head and tail."""
    if "text" in row and (given := [key for key in MENTION_FIELDS if key in row]):
        # Tags say which occurrence of a name is meant, and are no part of the text.
        names_only = all(key in ROLES and isinstance(row[key], str) for key in given)
        return "markers" if names_only and is_marked(row["text"], every=True) else "own"
    if "subj_start" in row:
        # Only Hugging Face's edition numbers its labels.
        return "tacred-hf" if isinstance(row.get("relation"), int) else "tacred"
    if "h" in row:
        return "fewrel" if isinstance(row["h"], list) else "opennre"
    return "markers" if is_marked(first_of(row, "tokens", "token", "text")) else None


def is_marked(text: object, every: bool = False) -> bool:
    """Whether a text or a list of tokens has the head's first marker, or ``every`` marker."""
    return isinstance(text, list | str) and any(
        all(marker in text for marker in (markers if every else markers[:1]))
        for markers in (_TOKEN_MARKERS, _TAGS)
    )


def tacred_edition(row: Row) -> str | None:
    """The edition that a row proves: by a mention that is empty, or too long, in the other."""
    a, b, c, d = (row.get(key) for key in _TACRED_KEYS)
    if a == b or c == d:
        return "tacred"
    tokens = first_of(row, "token", "tokens")
    return "tacred-hf" if isinstance(tokens, list) and len(tokens) in (b, d) else None


def locate_own(row: Row) -> Located:
    """``text``, ``head`` and ``tail``, with offsets in ``head_start`` and so on if wanted."""
    text = required(row, "text", f". {ADVICE}")
    check_text(text)
    return text, *closest_pair(*(places(text, _mention(row, role), role) for role in ROLES))


def locate_fewrel(row: Row) -> Located:
    """The indices rule: a FewRel name is the entity's, and often not what the sentence says."""
    tokens = _tokens(row)
    ranges = []
    for key in ("h", "t"):
        match row.get(key):
            case [_, _, [[_, *_] as indices, *_]] if all(type(i) is int for i in indices):
                ranges.append((min(indices), max(indices) + 1))
            case other:
                raise DataError(
                    f"'{key}' must be [name, id, [[token indices]]], not {reprlib.repr(other)}"
                )
    return _joined(tokens, *ranges)


def locate_tacred(row: Row) -> Located:
    """The LDC's edition, whose ends are inclusive."""
    a, b, c, d = (whole(required(row, key), f"'{key}'") for key in _TACRED_KEYS)
    return _joined(unescaped(_tokens(row)), (a, b + 1), (c, d + 1))


def locate_tacred_hf(row: Row) -> Located:
    """Hugging Face's edition: the same keys, with exclusive ends."""
    a, b, c, d = (whole(required(row, key), f"'{key}'") for key in _TACRED_KEYS)
    return _joined(unescaped(_tokens(row)), (a, b), (c, d))


def locate_opennre(row: Row) -> Located:
    """``h`` and ``t`` with ``name`` and ``pos``, over ``text`` (characters) or ``token``."""
    head, tail = required(row, "h"), required(row, "t")
    if "text" in row:
        return locate_own({"text": row["text"], "head": head, "tail": tail})
    tokens = _tokens(row)
    ranges = _token_range(tokens, head, "head"), _token_range(tokens, tail, "tail")
    return _joined(unescaped(tokens), *ranges)


def locate_markers(row: Row) -> Located:
    """``[E11]…[E12]`` and ``[E21]…[E22]``, or SemEval's ``<e1>`` and ``<e2>``, in either order."""
    if "tokens" in row or "token" in row:
        marked = " ".join(unescaped(_tokens(row)))
    else:
        marked = required(row, "text")
    check_text(marked)
    markers = _TOKEN_MARKERS if _TOKEN_MARKERS[0] in marked else _TAGS
    for marker in markers:
        if (count := marked.count(marker)) != 1:
            raise DataError(f"the text must have {marker} once, and has it {count} times")
    text, edges = "", {}
    for piece in re.split(f"({'|'.join(map(re.escape, markers))})", marked):
        if piece in markers:
            edges[piece] = len(text)
        elif not text or text[-1].isspace():
            text += piece.lstrip()
        else:
            # A tag glued between two words was all that kept them apart.
            text += " " + piece if splits_word(text + piece[:1], len(text)) else piece
    a, b, c, d = (edges[marker] for marker in markers)
    return text.rstrip(), stripped(text, (a, b), "head"), stripped(text, (c, d), "tail")


LAYOUTS: dict[str, Callable[[Row], Located]] = {
    "own": locate_own,
    "fewrel": locate_fewrel,
    "tacred": locate_tacred,
    "tacred-hf": locate_tacred_hf,
    "opennre": locate_opennre,
    "markers": locate_markers,
}


def mention_types(row: Row) -> list[str | None]:
    """The head's type and the tail's, from wherever the row's layout keeps them."""
    types = []
    for role, short, tacred in (("head", "h", "subj"), ("tail", "t", "obj")):
        mention = row.get(role, row.get(short))
        inner = mention.get("type") if isinstance(mention, dict) else None
        given = first_of(row, f"{role}_type", f"{tacred}_type")
        types.append(optional_name(inner if given is None else given))
    return types


def _mention(row: Row, role: str) -> Any:
    """The head or the tail, together with the offsets that other fields give it."""
    start, end = first_of(row, f"{role}_start", f"{role}_offset"), first_of(row, f"{role}_end")
    if (span := first_of(row, f"{role}_span")) is not None:
        start, end = as_span(span, role)
    if start is None and end is None:
        return required(row, role, f". {ADVICE}")
    if isinstance(row.get(role), list | dict):
        if span is not None:
            return row[role]
        raise DataError(f"the {role} has offsets both in '{role}' and in '{role}_start'")
    # A triple's offsets count through its document, and its text is one sentence of that.
    shift = whole(first_of(row, "sentence_start") or 0, "'sentence_start'")
    start = whole(start, f"the {role}'s start") - shift
    end = end if end is None else whole(end, f"the {role}'s end") - shift
    return {"name": row.get(role), "start": start, "end": end}


def _tokens(row: Row) -> list[str]:
    return as_tokens(row["token"] if "token" in row else required(row, "tokens"))


def _token_range(tokens: list[str], mention: Any, role: str) -> Span:
    if not isinstance(mention, dict):
        raise DataError(f"the {role} must be an object with 'pos', not {reprlib.repr(mention)}")
    start, end = as_span(mention.get("pos"), role)
    if mention.get("name") in (None, ""):
        return start, end
    name = as_name(mention["name"], role)
    for stop in (end, end + 1):
        covered = tokens[start:stop]
        if any(same_name("".join(words), name) for words in (covered, unescaped(covered))):
            return start, stop
    raise DataError(
        f"the {role} is named {reprlib.repr(name)}, but tokens [{start}, {end}] "
        f"are {reprlib.repr(' '.join(tokens[start:end]))}"
    )


def _joined(tokens: Sequence[str], head: Span, tail: Span) -> Located:
    """The tokens with single spaces between them, and both token ranges in characters."""
    text, starts = " ".join(tokens), token_starts(tokens)
    head, tail = token_span(starts, head, "head"), token_span(starts, tail, "tail")
    return text, trimmed(text, head), trimmed(text, tail)
