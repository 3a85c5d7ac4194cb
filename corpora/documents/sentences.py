"""Splitting a text into sentences, by offsets."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from ..example import Span
from ..mentions import trimmed
from .document import Entity

MAX_SENTENCE_CHARACTERS = 2_000

# The splitter's time can grow with the square of what it is given at once.
_WINDOW = 20_000
_NOT_SPACE = re.compile(r"\S")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|[\f\u2029]")
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)


def sentence_spans(
    text: str, entities: Iterable[Entity] = (), skipped: Counter[str] | None = None
) -> list[Span]:
    """The sentences of ``text`` in order, less the whitespace between them.

    No entity is cut. A stretch of more than ``MAX_SENTENCE_CHARACTERS`` with no sentence's end,
    such as a table, is cut at a line end or a space, and ``skipped`` counts these cuts.
    """
    return spans_between(text, _cuts(text, Counter() if skipped is None else skipped), entities)


def spans_between(text: str, cuts: Iterable[int], entities: Iterable[Entity]) -> list[Span]:
    """``text`` in pieces, at those ``cuts`` that are inside no entity."""
    spans = sorted(trimmed(text, entity.span) for entity in entities)
    starts = [start for start, _ in spans]
    reach = list(itertools.accumulate((end for _, end in spans), max, initial=0))
    free = (cut for cut in cuts if reach[bisect.bisect_left(starts, cut)] <= cut)
    pieces = itertools.pairwise([0, *free, len(text)])
    return [trimmed(text, (start, end)) for start, end in pieces if text[start:end].strip()]


def _cuts(text: str, skipped: Counter[str]) -> Iterator[int]:
    # Of the same length, and split alike whichever system wrote the line ends.
    text = text.replace("\r\n", " \n").replace("\r", "\n")
    paragraphs = [0, *(match.end() for match in _BLANK_LINE.finditer(text)), len(text)]
    ends = (end for span in itertools.pairwise(paragraphs) for end in _sentence_ends(text, *span))
    for sentence in itertools.pairwise([0, *ends]):
        start, end = trimmed(text, sentence)
        while end - start > MAX_SENTENCE_CHARACTERS and not text[start].isspace():
            middle, stop = start + MAX_SENTENCE_CHARACTERS // 2, start + MAX_SENTENCE_CHARACTERS
            space = _LAST_SPACE.match(text, middle, stop)
            cut = text.rfind("\n", middle, stop) + 1 or (space.end() if space else stop)
            skipped[
                f"cuts in sentences of over {MAX_SENTENCE_CHARACTERS:,} characters, "
                "which no pair crosses"
            ] += 1
            yield cut
            start = word.start() if (word := _NOT_SPACE.search(text, cut, end)) else end
        yield sentence[1]


def _sentence_ends(text: str, start: int, end: int) -> Iterator[int]:
    """The ends of a paragraph's sentences, its own included."""
    from sentencex import get_sentence_boundaries  # pyright: ignore[reportAttributeAccessIssue]

    while True:
        stop = min(start + _WINDOW, end)
        found = get_sentence_boundaries("en", text[start:stop])
        ends = [start + sentence["end_index"] for sentence in found[:-1]]
        if stop == end:
            yield from (*ends, end)
            return
        # An end near the window's edge was judged without what follows, so it is judged again.
        sure = [at for at in ends if at <= stop - MAX_SENTENCE_CHARACTERS]
        yield from sure
        start = max([stop - 2 * MAX_SENTENCE_CHARACTERS, *sure[-1:]])
