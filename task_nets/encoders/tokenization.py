"""From examples to token ids: a window that keeps both mentions, then a prompt or markers."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer as Backend
from torch import Tensor

from ...corpora import DataError, Example, Span

_START, _END = itemgetter(0), itemgetter(1)
# `[CLS] text [SEP] prompt [SEP]`, whose text never sees the prompt; `[CLS] text prompt [SEP]`; or
# the text with four entity markers. The prompt is `head [MASK] tail .`
Input = Literal["shared", "prompt", "markers"]

# A row is unreadable when more than this share of its pieces are unknown.
MAX_UNKNOWN = 1 / 3
UNREADABLE = (
    "the encoder reads much of this text as unknown pieces; use a multilingual encoder, "
    "such as google-bert/bert-base-multilingual-cased"
)


def unreadable(example: Example) -> DataError:
    return DataError(f"{example.origin or repr(example.text[:40])}: {UNREADABLE}")


def check_readable(examples: Sequence[Example], sentences: Sequence[Sentence]) -> None:
    for example, sentence in zip(examples, sentences, strict=True):
        if not sentence.readable:
            raise unreadable(example)


class Landmarks(NamedTuple):
    """Token positions, ends exclusive. `readout` is the prompt's mask, or else the first token."""

    head_start: int
    head_end: int
    tail_start: int
    tail_end: int
    text_end: int
    readout: int


@dataclass(frozen=True)
class Sentence:
    """`ids` is (length,)."""

    ids: Tensor
    landmarks: Landmarks
    readable: bool = True

    def __len__(self) -> int:
        return self.ids.numel()


class Special(NamedTuple):
    """The ids of [CLS], [SEP], [MASK] and [UNK]."""

    start: int
    end: int
    mask: int
    unknown: int


class Tokenizer:
    """Wraps a fast tokenizer. Special tokens in a text are only text."""

    def __init__(
        self, backend: Backend, special: Special, first_marker: int, max_tokens: int
    ) -> None:
        self.backend, self.special = backend, special
        self.backend.no_truncation()
        self.backend.no_padding()
        self.start, self.end, self.mask, self.unknown = special
        self.stop = self.backend.encode(" .", add_special_tokens=False).ids
        self.first_marker, self.max_tokens = first_marker, max_tokens

    def signature(self) -> str:
        """What the tokenizer does, in a form that outlasts the library's own file format."""
        sample = self.backend.encode(" Ünïcode, CASE and 漢字 aren't alike.").ids
        return json.dumps([sorted(self.backend.get_vocab().items()), sample])

    def encode(self, examples: Sequence[Example], form: Input, max_tokens: int) -> list[Sentence]:
        limit = min(max_tokens, self.max_tokens)
        self.backend.encode_special_tokens = True  # a pickled copy forgets it
        # The space makes a byte-level tokenizer read the first word like any other.
        texts = list(dict.fromkeys(example.text for example in examples))
        encodings = self.backend.encode_batch([f" {t}" for t in texts], add_special_tokens=False)
        pieces = {t: (e.ids, e.offsets) for t, e in zip(texts, encodings, strict=True)}
        return [self._sentence(each, *pieces[each.text], form, limit) for each in examples]

    def _sentence(
        self, example: Example, ids: list[int], offsets: list[Span], form: Input, limit: int
    ) -> Sentence:
        head, tail = _covering(offsets, example.head), _covering(offsets, example.tail)
        if head[0] >= head[1] or tail[0] >= tail[1]:
            ids, head, tail = self._with_unknown_mentions(example, ids, offsets)
        longest = limit // 8
        head = head[0], min(head[1], head[0] + longest)
        tail = tail[0], min(tail[1], tail[0] + longest)
        gap = [self.end] if form == "shared" else []
        prompt = head[1] - head[0] + tail[1] - tail[0] + 1 + len(self.stop) + len(gap)
        extra = 4 if form == "markers" else prompt
        if len(ids) > (room := limit - 2 - extra):
            kept = _window(len(ids), head, tail, room)
            ids = [ids[i] for i in kept]
            head, tail = ((bisect_left(kept, a), bisect_left(kept, b)) for a, b in (head, tail))
        if form == "markers":
            tokens, landmarks = self._marked(ids, head, tail)
        else:
            tokens, landmarks = self._prompted(ids, head, tail, gap)
        readable = ids.count(self.unknown) <= MAX_UNKNOWN * len(ids)
        return Sentence(torch.from_numpy(np.array(tokens, np.int64)), landmarks, readable)

    def _with_unknown_mentions(
        self, example: Example, ids: list[int], offsets: list[Span]
    ) -> tuple[list[int], Span, Span]:
        """A mention that has only characters that the tokenizer drops becomes an unknown piece."""
        for span in (example.head, example.tail):
            start, end = _covering(offsets, span)
            if start >= end:
                ids = [*ids[:start], self.unknown, *ids[start:]]
                offsets = [*offsets[:start], (span[0] + 1, span[1] + 1), *offsets[start:]]
        return ids, _covering(offsets, example.head), _covering(offsets, example.tail)

    def _prompted(
        self, ids: list[int], head: Span, tail: Span, gap: list[int]
    ) -> tuple[list[int], Landmarks]:
        before = [self.start, *ids, *gap, *ids[slice(*head)]]
        tokens = [*before, self.mask, *ids[slice(*tail)], *self.stop, self.end]
        mentions = head[0] + 1, head[1] + 1, tail[0] + 1, tail[1] + 1
        return tokens, Landmarks(*mentions, len(ids) + 1, len(before))

    def _marked(self, ids: list[int], head: Span, tail: Span) -> tuple[list[int], Landmarks]:
        """A mention is represented by its opening marker."""
        tokens = list(ids)
        # From the right; where markers meet, those that close come before those that open.
        places = [(place, kind % 2 == 0, kind) for kind, place in enumerate((*head, *tail))]
        for place, _, kind in sorted(places, reverse=True):
            tokens.insert(place, self.first_marker + kind)
        tokens = [self.start, *tokens, self.end]
        at_head, at_tail = tokens.index(self.first_marker), tokens.index(self.first_marker + 2)
        return tokens, Landmarks(at_head, at_head + 1, at_tail, at_tail + 1, len(tokens) - 1, 0)


def _covering(offsets: list[Span], span: Span) -> Span:
    """The tokens that overlap a span of characters. `offsets` count the leading space."""
    start = bisect_right(offsets, span[0] + 1, key=_END)
    return start, bisect_left(offsets, span[1] + 1, key=_START)


def _window(length: int, head: Span, tail: Span, room: int) -> list[int]:
    """The `room` tokens nearest to a mention, in order: one stretch, or two if they are far."""

    def distance(position: int) -> int:
        return min(max(start - position, position - end + 1, 0) for start, end in (head, tail))

    near = {i for start, end in (head, tail) for i in range(start - room, end + room)}
    candidates = sorted(i for i in near if 0 <= i < length)
    return sorted(sorted(candidates, key=distance)[:room])
