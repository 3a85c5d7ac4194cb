"""The features of many pairs, from one pass through each text that they share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from ..hardware import send, side_by_side
from .bert.shared_pass import ReadTexts
from .pooling import READOUT, pooling_weights, standardize
from .stack import BATCH_TOKENS, length_batches
from .tokenization import Sentence

# A batch of pairs attends to at most this many times as many tokens as a batch of texts has.
PAIR_CELLS = 6

# From some pairs' features, (pairs, width), whose readouts are zero: which need their prompts.
FirstStage = Callable[[Tensor], Tensor]


class Pass(Protocol):
    """An encoder that reads texts, and then prompts. See `SharedPass`."""

    def texts(self, texts: Sequence[Tensor]) -> ReadTexts: ...

    def readouts(
        self, read: ReadTexts, starts: Tensor, sentences: Sequence[Sentence]
    ) -> Tensor: ...


@dataclass(frozen=True)
class PairReader:
    """The `reference` sentences' mean is the origin of the features."""

    encoder: Pass
    reference: Sequence[Sentence]
    device: torch.device

    @cached_property
    def centre(self) -> Tensor:
        """(parts, width)."""
        with torch.no_grad():
            batches = self._parts(_by_text(self.reference), self.reference, lambda parts: None)
            return torch.cat([parts for _, parts, _ in batches]).mean(dim=0)

    def features(self, sentences: Sequence[Sentence], first: FirstStage | None = None) -> Tensor:
        """(sentences, width), in 16 bits on the host.

        A pair that the `first` stage passes over has zeros in place of its readout.
        """
        centre, texts = self.centre, _by_text(sentences)
        features = torch.empty(len(sentences), centre.numel(), dtype=torch.float16)

        def finished(parts: Tensor, prompted: Tensor | None) -> Tensor:
            parts = standardize(parts, centre)
            if prompted is not None:
                parts[:, READOUT] *= prompted[:, None]
            return parts.flatten(1)

        def chosen(parts: Tensor) -> Tensor | None:
            return first(finished(parts, parts.new_zeros(len(parts)))) if first else None

        def run(batch: list[int]) -> None:
            for rows, *found in self._parts([texts[i] for i in batch], sentences, chosen):
                features[rows] = finished(*found).half().cpu()

        ids = [sentences[rows[0]].text for rows in texts]
        side_by_side(run, list(length_batches(ids, self.device)), self.device)
        return features

    def _parts(
        self,
        texts: Sequence[list[int]],
        sentences: Sequence[Sentence],
        choose: Callable[[Tensor], Tensor | None],
    ) -> Iterator[tuple[list[int], Tensor, Tensor | None]]:
        """Some rows at a time: their parts, (rows, parts, width), and which had their prompts."""
        ids = [sentences[rows[0]].text for rows in texts]
        read, lengths = self.encoder.texts(ids), torch.tensor(list(map(len, ids)))
        rows = [row for group in texts for row in group]
        starts = (lengths.cumsum(0) - lengths).repeat_interleave(torch.tensor([*map(len, texts)]))
        size = max(1, PAIR_CELLS * BATCH_TOKENS[self.device.type] // int(lengths.max()))
        # Several batches are screened before any prompt runs, so that those left fill one.
        for first in range(0, len(rows), PAIR_CELLS * size):
            some = slice(first, first + PAIR_CELLS * size)
            pairs, places = [sentences[row] for row in rows[some]], starts[some]
            cuts = [slice(start, start + size) for start in range(0, len(pairs), size)]
            parts = torch.cat([self._pooled(read, places[cut], pairs[cut]) for cut in cuts])
            prompted = choose(parts)
            left = torch.arange(len(pairs)) if prompted is None else prompted.nonzero()[:, 0].cpu()
            for batch in left.tensor_split(-(-len(left) // size)) if len(left) else ():
                readouts = self.encoder.readouts(read, places[batch], [pairs[i] for i in batch])
                parts[send(batch, self.device), READOUT] = readouts
            yield rows[some], parts, prompted

    def _pooled(self, read: ReadTexts, starts: Tensor, pairs: Sequence[Sentence]) -> Tensor:
        """Each part that lies within the text. The readout is left for the prompt."""
        longest = max(len(pair.text) for pair in pairs)
        landmarks = [pair.landmarks._replace(readout=0) for pair in pairs]
        cells = (starts[:, None] + torch.arange(longest)).clamp(max=len(read.states) - 1)
        states = read.states.index_select(0, send(cells.flatten(), self.device))
        weights = send(pooling_weights(landmarks, longest, markers=False), self.device)
        return weights @ states.view(len(pairs), longest, -1)


def _by_text(sentences: Sequence[Sentence]) -> list[list[int]]:
    """The numbers of the sentences that have each text."""
    groups: dict[bytes, list[int]] = {}
    for number, sentence in enumerate(sentences):
        groups.setdefault(sentence.text.numpy().tobytes(), []).append(number)
    return list(groups.values())
