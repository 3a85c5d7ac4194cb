"""Finding mentions in a text from their names, their offsets, or both."""

import bisect
import functools
import itertools
import re
import reprlib
import unicodedata
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .errors import DataError
from .example import Span, checked_span
from .values import as_name, as_span, first_of

# Word processors swap these as one types, so a name and its text often differ in them.
_LOOKALIKES = ("'’‘ʼ`´", '"“”„', "-‐‑‒–—−")
_ALIKE = {character: group for group in _LOOKALIKES for character in group}
_PLAINEST = str.maketrans({character: group[0] for character, group in _ALIKE.items()})

# How much the character at a position counts for, in the other ways that programs count.
_COUNTS: dict[str, Callable[[str, int], int]] = {
    "count UTF-16 units": lambda text, at: 1 + (text[at] > "\uffff"),
    "count a line end as one character": lambda text, at: not text.startswith("\r\n", at),
    "count a line end as two characters": lambda text, at: 1 + (text[at] == "\n"),
    "count bytes": lambda text, at: len(text[at].encode()),
}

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


def places(text: str, mention: Any, role: str) -> list[Span]:
    """Where in ``text`` a mention may be: a name, offsets, or an object with either or both."""
    name, offsets = (None, mention) if isinstance(mention, list) else (mention, None)
    if isinstance(mention, dict):
        name, offsets = first_of(mention, "name", "text"), mention.get("pos")
        if offsets is None and (start := first_of(mention, "start")) is not None:
            offsets = [start, first_of(mention, "end")]
            if name is not None and offsets[1] is None:
                start, _ = as_span([start, start], role)
                offsets = [start, start + len(as_name(name, role))]
        if name is None and offsets is None:
            raise DataError(f"the {role} has neither a 'name' nor a 'start' and an 'end'")
    if offsets is None:
        return occurrences(text, as_name(name, role), role)
    if name is None:
        return [_whole_words(text, as_span(offsets, role), role)]
    return [reconcile(text, as_name(name, role), as_span(offsets, role), role)]


def occurrences(text: str, name: str, role: str) -> list[Span]:
    """Every place where ``name`` stands as whole words, in order. There is at least one.

    Failing that, the one place that differs from it only in letter case, quotes or dashes.
    """
    if not name.strip():
        raise DataError(f"the {role} is blank")
    forms = {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    cause = "is not in the text"
    for spell, flags in ((re.escape, re.NOFLAG), (_loosely, re.IGNORECASE)):
        pattern = "|".join(r"\s+".join(map(spell, form.split())) for form in sorted(forms))
        # The lookahead lets matches overlap, so that a rejected one cannot hide a good one.
        found = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text, flags)]
        whole = [span for span in found if not _cuts_word(text, span)]
        if len(whole) == 1 or (whole and not flags):
            return whole
        if whole:
            cause = (
                f"is in the text only in another letter case or punctuation, {len(whole)} times; "
                "spell it as the text does, or give its offsets"
            )
        elif found:
            cause = "is in the text only as part of a longer word; give its offsets if it is meant"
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
    for _, (start, end) in _readings(text, span):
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
    """Equality up to spacing, letter case, quotes and dashes, which names often differ in."""
    return one == other or _squeezed(one) == _squeezed(other)


def trimmed(text: str, span: Span) -> Span:
    """``span`` without the whitespace at its edges."""
    start, end = span
    covered = text[start:end]
    if not (core := covered.strip()):
        return span
    start += len(covered) - len(covered.lstrip())
    return start, start + len(core)


def stripped(text: str, span: Span, role: str) -> Span:
    """``span``, checked and without the whitespace at its edges."""
    return trimmed(text, checked_span(text, span, role))


def token_starts(tokens: Sequence[str]) -> list[int]:
    """The characters in the tokens before each one, and in all of them."""
    return list(itertools.accumulate(map(len, tokens), initial=0))


def token_span(starts: Sequence[int], tokens: Span, role: str) -> Span:
    """A range of tokens, end exclusive, in the characters of the tokens joined by spaces."""
    first, stop = tokens
    if not 0 <= first < stop < len(starts):
        raise DataError(
            f"the {role} runs from token {first} to token {stop - 1}, "
            f"which is empty or outside the row's {len(starts) - 1} tokens"
        )
    return starts[first] + first, starts[stop] + stop - 1


def splits_word(text: str, position: int) -> bool:
    """Whether a cut before ``text[position]`` falls inside a word."""
    return 0 < position < len(text) and _joins(text[position - 1]) and _joins(text[position])


@functools.lru_cache(maxsize=4096)
def _joins(character: str) -> bool:
    in_word = unicodedata.category(character)[0] in "LMN"
    # A variation selector is a mark, but belongs to the emoji before it.
    excluded = (*_UNSPACED_SCRIPTS, "VARIATION SELECTOR")
    return in_word and not unicodedata.name(character, "").startswith(excluded)


def _cuts_word(text: str, span: Span) -> bool:
    return splits_word(text, span[0]) or splits_word(text, span[1])


def _whole_words(text: str, span: Span, role: str) -> Span:
    """Offsets that no name confirms. If they cut a word, they were counted in another way."""
    start, end = stripped(text, span, role)
    if not _cuts_word(text, (start, end)):
        return start, end
    causes = [
        cause
        for cause, (first, stop) in _readings(text, span)
        if 0 <= first < stop <= len(text)
        and trimmed(text, (first, stop)) == (first, stop)
        and not _cuts_word(text, (first, stop))
    ][:1]
    if span[1] <= len(re.findall(r"\w+|\S", text)):
        causes.append("count tokens")
    raise DataError(
        f"the {role} {list(span)} is {reprlib.repr(text[start:end])}, which cuts a word"
        + (f", so the offsets probably {', or '.join(causes)}" if causes else "")
        + ". Count characters from 0 with the end exclusive, or give the name beside the offsets"
    )


def _loosely(word: str) -> str:
    return "".join(f"[{_ALIKE[c]}]" if c in _ALIKE else re.escape(c) for c in word)


def _squeezed(name: str) -> str:
    return "".join(unicodedata.normalize("NFC", name).casefold().translate(_PLAINEST).split())


def _readings(text: str, span: Span) -> Iterator[tuple[str, Span]]:
    """``span`` as it is, and then as each other way of counting would have meant it."""
    start, end = span
    yield "count characters", span
    for stop, ends in ((end, ""), (end + 1, " and include the end")):
        for cause in _COUNTS:
            counted = _counted(text, cause)
            if start >= 0 and counted[-1] != len(text) and stop <= counted[-1]:
                first, last = bisect.bisect_left(counted, start), bisect.bisect_left(counted, stop)
                yield cause + ends, (first, last)
        if not ends:
            yield "include the end", (start, end + 1)
    yield "count from 1", (start - 1, end - 1)
    yield "count from 1 and include the end", (start - 1, end)


# Kept for the last text, so that a long document is counted once and not for each entity.
@functools.lru_cache(maxsize=len(_COUNTS))
def _counted(text: str, way: str) -> Sequence[int]:
    widths = map(_COUNTS[way], itertools.repeat(text), range(len(text)))
    return array("I", itertools.accumulate(widths, initial=0))
