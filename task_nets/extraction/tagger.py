"""Finding the entities of raw texts with a token classifier."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched

import torch

from ...corpora import Document, Entity, Span, as_entities, sentence_spans
from ...corpora.mentions import splits_word
from ..encoders.batching import length_batches
from ..hardware import side_by_side
from .token_classifier import TokenClassifier, load_token_classifier

DEFAULT_TAGGER = "dslim/bert-base-NER"
# Documents wait for one another up to so many characters, so that short ones fill batches.
CHUNK_CHARACTERS = 50_000
CHUNK_SENTENCES = 512
# A hyphen is not among them, since it also stands between two names.
JOINTS = ("", ".", "'", "’")
INITIAL = re.compile(r"\.[^\W\d_]\.")


@dataclass(frozen=True)
class Tagger:
    """`name` is a hub name or a folder. It is loaded when a text first needs it."""

    name: str
    device: torch.device

    @cached_property
    def _classifier(self) -> TokenClassifier:
        return load_token_classifier(self.name, self.device)

    @cached_property
    def types(self) -> frozenset[str]:
        """All that it can give."""
        return frozenset(re.sub("^[BIESLU]-", "", t) for t in self._classifier.tags if t != "O")

    def documents(
        self, documents: Iterable[Document], skipped: Counter[str]
    ) -> Iterator[tuple[Document, bool]]:
        """Each document with its entities, in order, and whether these were found here."""
        for chunk in _chunks(documents):
            sentences = [
                each.sentences or sentence_spans(each.text, (), skipped)
                if each.entities is None
                else ()
                for each in chunk
            ]
            found = self.entities(
                each.text[start:end]
                for each, spans in zip(chunk, sentences, strict=True)
                for start, end in spans
            )
            for each, spans in zip(chunk, sentences, strict=True):
                entities = [
                    replace(entity, start=start + entity.start, end=start + entity.end)
                    for start, _ in spans
                    for entity in next(found)
                ]
                tagged = replace(each, entities=entities, sentences=spans) if spans else each
                yield tagged, bool(spans)

    def entities(self, sentences: Iterable[str]) -> Iterator[list[Entity]]:
        """Each sentence's entities. A word takes the tag of its first piece."""
        for texts in batched(sentences, CHUNK_SENTENCES, strict=False):
            backend = self._classifier.tokenizer.backend
            backend.encode_special_tokens = True
            # The space makes a byte-level tokenizer read the first word like any other.
            pieces = backend.encode_batch([f" {t}" for t in texts], add_special_tokens=False)
            tags = self._tags([each.ids for each in pieces])
            yield from map(_entities, texts, (each.offsets for each in pieces), tags, strict=True)

    def _tags(self, sentences: Sequence[list[int]]) -> list[list[str]]:
        classifier, tokenizer = self._classifier, self._classifier.tokenizer
        windows = [
            (number, read, kept)
            for number, ids in enumerate(sentences)
            for read, kept in _windows(len(ids), tokenizer.max_tokens - 2)
        ]
        inputs = [
            torch.tensor([tokenizer.start, *sentences[number][read], tokenizer.end])
            for number, read, _ in windows
        ]
        chosen: dict[int, list[int]] = {}

        def run(batch: list[int]) -> None:
            best = classifier.logits([inputs[i] for i in batch]).argmax(dim=1).cpu()
            parts = best.split([len(inputs[i]) for i in batch])
            chosen.update(zip(batch, (part[1:-1].tolist() for part in parts), strict=True))

        side_by_side(run, list(length_batches(inputs, self.device)), self.device)
        tags: list[list[str]] = [[] for _ in sentences]
        for index, (number, _, kept) in enumerate(windows):
            tags[number] += [classifier.tags[tag] for tag in chosen[index][kept]]
        return tags


def _windows(length: int, room: int) -> Iterator[tuple[slice, slice]]:
    """The pieces that each window reads, and those of them that it tags: all but its margins."""
    margin = room // 8 if length > room else 0
    step = room - 2 * margin
    for start in range(0, length, step):
        first = max(start - margin, 0)
        yield slice(first, start + step + margin), slice(start - first, start - first + step)


def _entities(text: str, offsets: Sequence[Span], tags: Sequence[str]) -> list[Entity]:
    """The `offsets` count the leading space."""
    pieces = (
        {"entity": tag, "word": "", "start": max(start - 1, 0), "end": max(end - 1, 0)}
        for (start, end), tag in zip(offsets, tags, strict=True)
        if tag != "O" and not splits_word(text, start - 1)
    )
    return _mended(text, as_entities(text, pieces))


def _mended(text: str, entities: Iterable[Entity]) -> list[Entity]:
    """Taggers cut names such as O'Brien and N.C. at their punctuation."""
    whole: list[Entity] = []
    for each in entities:
        if whole and whole[-1].type == each.type and text[whole[-1].end : each.start] in JOINTS:
            each = replace(whole.pop(), end=each.end)
        whole.append(each)
    return [
        replace(each, end=each.end + 1) if INITIAL.match(text, max(each.end - 2, 0)) else each
        for each in whole
    ]


def _chunks(documents: Iterable[Document]) -> Iterator[list[Document]]:
    chunk, characters = [], 0
    for document in documents:
        chunk.append(document)
        characters += len(document.text)
        if characters >= CHUNK_CHARACTERS or len(chunk) >= CHUNK_SENTENCES:
            yield chunk
            chunk, characters = [], 0
    yield chunk
