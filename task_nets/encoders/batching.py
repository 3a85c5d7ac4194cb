"""Sentences in batches: how many go together, and how much padding they may bring."""

import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .tokenization import Landmarks, Sentence

BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}
# A rectangle is at most this many times as long as any sentence in it,
PADDING = 1.5
# unless its padding is so few cells, which cost less than one more round of kernels would.
SPARE_CELLS = {"cpu": 256, "cuda": 4096}


def longest_first(sentences: Sequence[Sized], indices: Iterable[int]) -> list[int]:
    return sorted(indices, key=lambda index: -len(sentences[index]))


def length_batches(sentences: Sequence[Sized], device: torch.device) -> Iterator[list[int]]:
    """Indices of the sentences, longest first, in batches of a bounded number of tokens."""
    lengths, most = list(map(len, sentences)), BATCH_TOKENS[device.type]
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        batch.append(index)
        tokens += lengths[index]
        if tokens >= most:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch


def rectangles(
    lengths: Sequence[int], spare: int, padding: float = PADDING, most: float = math.inf
) -> list[slice]:
    """Runs of sentences, best given longest first, that are padded together to `most` cells."""
    runs, start, tokens = [], 0, 0
    longest = shortest = lengths[0]
    for index, length in enumerate(lengths):
        longest = length if length > longest else longest
        shortest = length if length < shortest else shortest
        tokens, cells = tokens + length, longest * (index + 1 - start)
        wasteful = longest > padding * shortest and cells - tokens > spare
        if index > start and (wasteful or cells > most):
            runs.append(slice(start, index))
            start, tokens, longest, shortest = index, length, length, length
    return [*runs, slice(start, len(lengths))]


def starts_of(lengths: Tensor) -> Tensor:
    """Where each sentence begins, when they lie end to end."""
    return lengths.cumsum(0) - lengths


def cells_of(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's token, and whether it is real, (sentences, longest). Padding repeats the last."""
    place = torch.arange(int(lengths.max()))
    return starts[:, None] + place.minimum(lengths[:, None] - 1), place < lengths[:, None]


def tokens_of(starts: Tensor, lengths: Tensor) -> Tensor:
    """Each range from a start, end to end."""
    shifts = (starts - starts_of(lengths)).repeat_interleave(lengths)
    return shifts + torch.arange(len(shifts))


def picked(rows: Tensor, numbers: Tensor) -> Tensor:
    """`rows[numbers]`, several times as fast."""
    return rows.index_select(0, numbers.flatten()).unflatten(0, numbers.shape)


def landmarks_of(sentences: Sequence[Any]) -> Tensor:
    """(sentences, the fields of `Landmarks`). NumPy converts them several times as fast."""
    numbers = np.fromiter(chain.from_iterable(each.landmarks for each in sentences), np.int64)
    return torch.from_numpy(numbers.reshape(-1, len(Landmarks._fields)))


@dataclass(frozen=True)
class Table:
    """Sentences as a few tensors on the host, so that no Python runs for each of them.

    Each is `lengths` of the `ids` from its place in `starts`.
    """

    ids: Tensor
    starts: Tensor
    lengths: Tensor
    landmarks: Tensor

    @classmethod
    def of(cls, sentences: Sequence[Sentence]) -> Self:
        lengths = torch.from_numpy(np.fromiter(map(len, sentences), np.int64))
        ids = torch.cat([sentence.ids for sentence in sentences])
        return cls(ids, starts_of(lengths), lengths, landmarks_of(sentences))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(self.ids, self.starts[rows], self.lengths[rows], self.landmarks[rows])

    def landmark(self, name: str) -> Tensor:
        return self.landmarks[:, Landmarks._fields.index(name)]

    def texts(self) -> Self:
        """Under the shared input, what comes before each prompt."""
        return replace(self, lengths=self.landmark("text_end") + 1)

    def packed(self) -> Tensor:
        """The sentences' ids, end to end."""
        return self.ids[tokens_of(self.starts, self.lengths)]
