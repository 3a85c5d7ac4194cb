"""From examples to token ids: a window that keeps both mentions, then a prompt or markers."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from ...corpora import DataError, Example

Span = tuple[int, int]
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


def check_readable(examples: Sequence[Example], sentences: Sequence["Sentence"]) -> None:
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
        return len(self.ids)

    @cached_property
    def text(self) -> Tensor:
        """Under the shared input, the ids that come before the prompt."""
        return self.ids[: self.landmarks.text_end + 1]


class Tokenizer:
    """Wraps one of transformers' fast tokenizers. Special tokens in a text are only text."""

    def __init__(self, vocabulary: Any, first_marker: int, max_tokens: int) -> None:
        self.backend = vocabulary.backend_tokenizer
        self.backend.no_truncation()
        self.backend.no_padding()
        self.start, self.end = vocabulary.cls_token_id, vocabulary.sep_token_id
        self.mask, self.unknown = vocabulary.mask_token_id, vocabulary.unk_token_id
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
        for span in (example.head, example.tail):
            start, end = _covering(offsets, span)
            if start >= end:  # only characters that the tokenizer drops
                ids = [*ids[:start], self.unknown, *ids[start:]]
                offsets = [*offsets[:start], (span[0] + 1, span[1] + 1), *offsets[start:]]
        longest = limit // 8
        head, tail = (_covering(offsets, span) for span in (example.head, example.tail))
        head, tail = ((start, min(end, start + longest)) for start, end in (head, tail))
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
        return Sentence(torch.tensor(tokens), landmarks, readable)

    def _prompted(
        self, ids: list[int], head: Span, tail: Span, gap: list[int]
    ) -> tuple[list[int], Landmarks]:
        before = [self.start, *ids, *gap, *ids[slice(*head)]]
        tokens = [*before, self.mask, *ids[slice(*tail)], *self.stop, self.end]
        return tokens, Landmarks._make([*(i + 1 for i in (*head, *tail, len(ids))), len(before)])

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
    start = bisect_right(offsets, span[0] + 1, key=lambda offset: offset[1])
    return start, bisect_left(offsets, span[1] + 1, key=lambda offset: offset[0])


def _window(length: int, head: Span, tail: Span, room: int) -> list[int]:
    """The `room` tokens nearest to a mention, in order: one stretch, or two if they are far."""

    def distance(position: int) -> int:
        return min(max(start - position, position - end + 1, 0) for start, end in (head, tail))

    near = {i for start, end in (head, tail) for i in range(start - room, end + room)}
    candidates = sorted(i for i in near if 0 <= i < length)
    return sorted(sorted(candidates, key=distance)[:room])
