"""The features of many pairs, from one pass through each text that they share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Protocol

import torch
from torch import Tensor

from ..hardware import send, side_by_side
from .batching import BATCH_TOKENS, Table, length_batches, starts_of
from .bert.shared_pass import ReadTexts
from .pooling import READOUT, Shares, pooling_weights, standardize
from .tokenization import Sentence

# A batch of pairs attends to at most this many times as many tokens as a batch of texts has.
PAIR_CELLS = 6

# From some pairs' features, (pairs, width), whose readouts are zero: which need their prompts.
type FirstStage = Callable[[Tensor], Tensor]


class Pass(Protocol):
    """An encoder that reads texts, and then prompts. See `SharedPass`."""

    def texts(self, texts: Table) -> ReadTexts: ...

    def readouts(self, read: ReadTexts, starts: Tensor, pairs: Table) -> Tensor: ...


@dataclass(frozen=True)
class PairReader:
    encoder: Pass
    device: torch.device

    def parts(self, sentences: Sequence[Sentence]) -> Tensor:
        """(sentences, parts, width), of as few sentences as make one batch."""
        table = Table.of(sentences)
        rows, parts, _ = zip(
            *self._parts(table, _by_text(table)[0], lambda parts: None), strict=True
        )
        return torch.cat(parts)[send(torch.cat(rows).argsort(), self.device)]

    def features(
        self, sentences: Sequence[Sentence], centre: Tensor, first: FirstStage | None = None
    ) -> Tensor:
        """(sentences, width), in 16 bits on the device. `centre` is (parts, width).

        A pair that the `first` stage passes over has zeros in place of its readout.
        """
        features = centre.new_empty(len(sentences), centre.numel(), dtype=torch.float16)
        if not sentences:
            return features
        table = Table.of(sentences)
        groups, texts = _by_text(table)

        def finished(parts: Tensor, prompted: Tensor | None) -> Tensor:
            parts = standardize(parts, centre)
            if prompted is not None:
                parts[:, READOUT] *= prompted[:, None]
            return parts.flatten(1)

        def chosen(parts: Tensor) -> Tensor | None:
            return first(finished(parts, parts.new_zeros(len(parts)))) if first else None

        def run(batch: list[int]) -> None:
            for rows, parts, prompted in self._parts(table, [groups[i] for i in batch], chosen):
                features.index_copy_(0, send(rows, self.device), finished(parts, prompted).half())

        side_by_side(run, list(length_batches(texts, self.device)), self.device)
        return features

    def _parts(
        self, table: Table, groups: Sequence[list[int]], choose: Callable[[Tensor], Tensor | None]
    ) -> Iterator[tuple[Tensor, Tensor, Tensor | None]]:
        """Some rows at a time: their parts, (rows, parts, width), and which had their prompts."""
        rows, counts = torch.tensor([*chain(*groups)]), torch.tensor([*map(len, groups)])
        texts = table[rows[starts_of(counts)]].texts()
        read, starts = self.encoder.texts(texts), starts_of(texts.lengths).repeat_interleave(counts)
        cells = PAIR_CELLS * BATCH_TOKENS[self.device.type]
        size = max(1, cells // int(texts.lengths.max()))
        # Several batches are screened before any prompt runs, so that those left fill one.
        screened = PAIR_CELLS * size
        for some, places in zip(rows.split(screened), starts.split(screened), strict=True):
            pairs = table[some]
            parts = self._pooled(read, places, pairs, cells)
            prompted = choose(parts)
            left = torch.arange(len(pairs)) if prompted is None else prompted.cpu().nonzero()[:, 0]
            left = left[pairs.lengths[left].argsort(descending=True, stable=True)]
            for batch in left.tensor_split(-(-len(left) // size)) if len(left) else ():
                readouts = self.encoder.readouts(read, places[batch], pairs[batch])
                parts[:, READOUT].index_copy_(0, send(batch, self.device), readouts)
            yield some, parts, prompted

    def _pooled(self, read: ReadTexts, starts: Tensor, pairs: Table, most: int) -> Tensor:
        """Each part that lies within the text. The readout is left for the prompt."""
        texts, weigh = pairs.texts(), partial(pooling_weights, markers=False)
        landmarks = pairs.landmarks.minimum(texts.lengths[:, None] - 1)
        return Shares.of(weigh, landmarks, starts, texts.lengths, self.device, most)(read.states)


def pairs_per_text(sentences: Sequence[Sentence]) -> float:
    return len(sentences) / len(_by_text(Table.of(sentences))[0]) if sentences else 1.0


def _by_text(table: Table) -> tuple[list[list[int]], list[memoryview]]:
    """The numbers of the sentences that have each text, and each text's ids."""
    ids, size = table.ids.numpy().tobytes(), table.ids.itemsize
    starts, ends = size * table.starts, size * (table.starts + table.texts().lengths)
    groups: dict[bytes, list[int]] = {}
    for number, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        groups.setdefault(ids[start:end], []).append(number)
    return list(groups.values()), [memoryview(text).cast("q") for text in groups]
