"""The row layouts: how each one says where the head and the tail are."""

import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..errors import DataError
from ..example import Span, check_text, checked_span
from ..mentions import closest_pair, occurrences, reconcile, same_name, splits_word, trimmed

Row = Mapping[str, Any]
Located = tuple[str, Span, Span]

_TACRED_KEYS = ("subj_start", "subj_end", "obj_start", "obj_end")
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_TOKEN_MARKERS = ("[E11]", "[E12]", "[E21]", "[E22]")
_TAGS = ("<e1>", "</e1>", "<e2>", "</e2>")


def detect_layout(row: Row) -> str:
    """The name in ``LAYOUTS`` that fits the row's keys."""
    if "text" in row and any(key in row for key in ("head", "tail", "head_start", "tail_start")):
        return "own"
    if "subj_start" in row:
        # Only Hugging Face's edition numbers its labels.
        return "tacred-hf" if isinstance(row.get("relation"), int) else "tacred"
    if "h" in row:
        return "fewrel" if isinstance(row["h"], list) else "opennre"
    marked = row.get("tokens") or row.get("token") or row.get("text") or row.get("sentence")
    if isinstance(marked, list | str) and (_TOKEN_MARKERS[0] in marked or _TAGS[0] in marked):
        return "markers"
    return "own"


def locate_own(row: Row) -> Located:
    """``text``, ``head`` and ``tail``, with offsets in ``head_start`` and so on if wanted."""
    text = _required(row, "text")
    check_text(text)
    places = []
    for role in ("head", "tail"):
        offsets = [row.get(f"{role}_start"), row.get(f"{role}_end")]
        if all(offset in (None, "") for offset in offsets):
            places.append(_places(text, _required(row, role), role))
        elif isinstance(row.get(role), list | dict):
            raise DataError(f"the {role} has offsets both in '{role}' and in '{role}_start'")
        else:
            places.append(_places(text, {"name": row.get(role), "pos": offsets}, role))
    return text, *closest_pair(*places)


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
    a, b, c, d = (_whole(_required(row, key), f"'{key}'") for key in _TACRED_KEYS)
    return _joined(_unescaped(_tokens(row)), (a, b + 1), (c, d + 1))


def locate_tacred_hf(row: Row) -> Located:
    """Hugging Face's edition: the same keys, with exclusive ends."""
    a, b, c, d = (_whole(_required(row, key), f"'{key}'") for key in _TACRED_KEYS)
    return _joined(_unescaped(_tokens(row)), (a, b), (c, d))


def locate_opennre(row: Row) -> Located:
    """``h`` and ``t`` with ``name`` and ``pos``, over ``text`` (characters) or ``token``."""
    head, tail = _required(row, "h"), _required(row, "t")
    if "text" in row:
        return locate_own({"text": row["text"], "head": head, "tail": tail})
    tokens = _tokens(row)
    ranges = _token_range(tokens, head, "head"), _token_range(tokens, tail, "tail")
    return _joined(_unescaped(tokens), *ranges)


def locate_markers(row: Row) -> Located:
    """``[E11]…[E12]`` and ``[E21]…[E22]``, or SemEval's ``<e1>`` and ``<e2>``, in either order."""
    if "tokens" in row or "token" in row:
        marked = " ".join(_unescaped(_tokens(row)))
    else:
        marked = row.get("sentence") or _required(row, "text")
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
    return text.rstrip(), _stripped(text, (a, b), "head"), _stripped(text, (c, d), "tail")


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
        given = (row.get(f"{role}_type"), row.get(f"{tacred}_type"), inner)
        types.append(next(filter(None, map(optional_name, given)), None))
    return types


def optional_name(value: object) -> str | None:
    """A type or an id. A row is of use without one, so what is no name counts as none."""
    named = isinstance(value, str | int | float) and not isinstance(value, bool)
    return (as_name(value, "name") or None) if named else None


def as_name(value: object, role: str) -> str:
    """A mention's or a relation's name. Years and codes often arrive as numbers."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise DataError(f"the {role} must be a string, not {reprlib.repr(value)}")
    # One missing value turns a whole pandas column of integers into floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _required(row: Row, key: str) -> Any:
    if key not in row:
        raise DataError(f"the row has no '{key}'; its fields are {reprlib.repr(list(row))}")
    if row[key] is None:
        raise DataError(f"the row's '{key}' is empty")
    return row[key]


def _places(text: str, mention: Any, role: str) -> list[Span]:
    """Where in ``text`` a mention may be: a name, offsets, or an object with either or both."""
    if isinstance(mention, dict):
        name = mention.get("name", mention.get("text"))
        offsets = [mention["start"], mention.get("end")] if "start" in mention else None
        offsets = mention.get("pos", offsets)
        if name in (None, "") and offsets is None:
            raise DataError(f"the {role} has neither 'name' nor 'pos'")
    elif isinstance(mention, list):
        name, offsets = None, mention
    else:
        name, offsets = mention, None
    if offsets is None:
        return occurrences(text, as_name(name, role), role)
    if name in (None, ""):
        return [_stripped(text, _pair(offsets, role), role)]
    return [reconcile(text, as_name(name, role), _pair(offsets, role), role)]


def _stripped(text: str, span: Span, role: str) -> Span:
    return trimmed(text, checked_span(text, span, role))


def _pair(offsets: Any, role: str) -> Span:
    if not isinstance(offsets, list) or len(offsets) != 2:
        raise DataError(f"the {role}'s offsets must be [start, end], not {reprlib.repr(offsets)}")
    return _whole(offsets[0], f"the {role}'s start"), _whole(offsets[1], f"the {role}'s end")


def _whole(value: object, what: str) -> int:
    if isinstance(value, int | float | str) and (
        match := re.fullmatch(r"\s*(-?\d{1,18})(\.0+)?\s*", str(value))
    ):
        return int(match[1])
    raise DataError(f"{what} must be a whole number, not {reprlib.repr(value)}")


def _tokens(row: Row) -> list[str]:
    tokens = row["token"] if "token" in row else _required(row, "tokens")
    if not isinstance(tokens, list) or set(map(type, tokens)) != {str}:
        raise DataError(f"the tokens must be a list of strings, not {reprlib.repr(tokens)}")
    return tokens


def _unescaped(tokens: Sequence[str]) -> list[str]:
    """Penn Treebank's names for brackets mean nothing to a pretrained encoder."""
    return [_BRACKETS.get(token, token) for token in tokens]


def _token_range(tokens: Sequence[str], mention: Any, role: str) -> Span:
    if not isinstance(mention, dict):
        raise DataError(f"the {role} must be an object with 'pos', not {reprlib.repr(mention)}")
    start, end = _pair(mention.get("pos"), role)
    if mention.get("name") in (None, ""):
        return start, end
    name = as_name(mention["name"], role)
    for stop in (end, end + 1):
        covered = tokens[start:stop]
        if any(same_name("".join(words), name) for words in (covered, _unescaped(covered))):
            return start, stop
    raise DataError(
        f"the {role} is named {reprlib.repr(name)}, but tokens [{start}, {end}] "
        f"are {reprlib.repr(' '.join(tokens[start:end]))}"
    )


def _joined(tokens: Sequence[str], head: Span, tail: Span) -> Located:
    """The tokens with single spaces between them, and both token ranges in characters."""
    text = " ".join(tokens)
    spans = []
    for role, (first, stop) in (("head", head), ("tail", tail)):
        if not 0 <= first < stop <= len(tokens):
            raise DataError(
                f"the {role} runs from token {first} to token {stop - 1}, "
                f"which is empty or outside the row's {len(tokens)} tokens"
            )
        start = len("".join(tokens[:first])) + first
        spans.append(trimmed(text, (start, start + len(" ".join(tokens[first:stop])))))
    return text, spans[0], spans[1]
