"""Finding mentions in a text from their names, their offsets, or both."""

import bisect
import functools
import itertools
import re
import reprlib
import unicodedata
from collections.abc import Iterator, Sequence

from .errors import DataError
from .example import Example, Span, check_text, checked_span

MAX_MENTIONS = 100

# No space marks the end of a word in these scripts. Korean has spaces, but glues particles on.
_UNSPACED_SCRIPTS = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "HALFWIDTH KATAKANA",
    "HANGUL",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
)


def mention_pairs(text: str, mentions: Sequence[str | Sequence[int]]) -> list[Example]:
    """An unlabelled example for every ordered pair of distinct ``mentions``, head first.

    A mention is a string or ``[start, end]``. One given twice counts once. At most
    ``MAX_MENTIONS`` are taken, since the pairs grow with the square of their number.
    """
    if isinstance(mentions, str):
        raise DataError("the mentions must be a list, not one string")
    if len(mentions) > MAX_MENTIONS:
        raise DataError(
            f"there are {len(mentions)} mentions and the limit is {MAX_MENTIONS}; "
            "split the text into passages"
        )
    check_text(text)
    places = dict.fromkeys(
        tuple(occurrences(text, mention, "mention"))
        if isinstance(mention, str)
        else (checked_span(text, mention, "mention"),)
        for mention in mentions
    )
    return [Example(text, *closest_pair(*pair)) for pair in itertools.permutations(places, 2)]


def occurrences(text: str, name: str, role: str) -> list[Span]:
    """Every place where ``name`` stands as whole words, in order. There is at least one."""
    if not name.strip():
        raise DataError(f"the {role} is blank")
    forms = {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in sorted(forms))
    # The lookahead lets matches overlap, so that a rejected one cannot hide a good one.
    found = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)]
    whole = [span for span in found if not any(splits_word(text, edge) for edge in span)]
    if whole:
        return whole
    if found:
        cause = "is in the text only as part of a longer word; give its offsets if that is meant"
    elif re.search(pattern, text, re.IGNORECASE):
        cause = "is in the text only in another letter case"
    else:
        cause = "is not in the text"
    raise DataError(f"the {role} {reprlib.repr(name)} {cause}")


def closest_pair(heads: Sequence[Span], tails: Sequence[Span]) -> tuple[Span, Span]:
    """The pair with the least text between them, and the earliest such pair.

    Mentions overlap only where they must: "York" is not taken from the tail "New York" while
    it also stands elsewhere.
    """
    starts, ends = [start for start, _ in tails], [end for _, end in tails]
    apart = []
    for head in heads:
        if (before := bisect.bisect_right(ends, head[0]) - 1) >= 0:
            apart.append((head[0] - ends[before], starts[before], head, tails[before]))
        if (after := bisect.bisect_left(starts, head[1])) < len(tails):
            apart.append((starts[after] - head[1], head[0], head, tails[after]))
    return min(apart)[2:] if apart else (heads[0], tails[0])


def reconcile(text: str, name: str, span: Span, role: str) -> Span:
    """Where ``name`` is, given offsets that may have been counted in another way."""
    for start, end in _readings(text, span):
        if 0 <= start < end <= len(text) and same_name(text[start:end], name):
            return trimmed(text, (start, end))
    found = occurrences(text, name, role)
    if len(found) > 1:
        raise DataError(
            f"the {role}'s offsets {list(span)} do not hold {reprlib.repr(name)}, which occurs "
            f"{len(found)} times; count in characters from 0, with the end exclusive"
        )
    return found[0]


def same_name(one: str, other: str) -> bool:
    """Equality up to spacing and letter case, which corpora often change in a name."""
    return one == other or _squeezed(one) == _squeezed(other)


def trimmed(text: str, span: Span) -> Span:
    """``span`` without the whitespace at its edges."""
    start, end = span
    covered = text[start:end]
    if not (core := covered.strip()):
        return span
    start += len(covered) - len(covered.lstrip())
    return start, start + len(core)


def splits_word(text: str, position: int) -> bool:
    """Whether a cut before ``text[position]`` falls inside a word."""
    return 0 < position < len(text) and _joins(text[position - 1]) and _joins(text[position])


@functools.lru_cache(maxsize=4096)
def _joins(character: str) -> bool:
    in_word = unicodedata.category(character)[0] in "LMN"
    # A variation selector is a mark, but belongs to the emoji before it.
    excluded = (*_UNSPACED_SCRIPTS, "VARIATION SELECTOR")
    return in_word and not unicodedata.name(character, "").startswith(excluded)


def _squeezed(name: str) -> str:
    return "".join(unicodedata.normalize("NFC", name).casefold().split())


def _readings(text: str, span: Span) -> Iterator[Span]:
    """``span`` in characters, in UTF-16 units and in bytes; end exclusive, then inclusive."""
    for start, end in (span, (span[0], span[1] + 1)):
        yield start, end
        for encoding, width in (("utf-16-le", 2), ("utf-8", 1)):
            units = text.encode(encoding)
            if start >= 0 and 0 <= end * width <= len(units):
                before, through = units[: start * width], units[: end * width]
                yield (
                    len(before.decode(encoding, "ignore")),
                    len(through.decode(encoding, "ignore")),
                )
