"""One pass through a text, whose keys and values then serve the prompts of all its pairs.

A prompt attends to its text and to itself, and the text to no prompt. This is PURE's
approximation (Zhong and Chen, 2021), with a prompt in place of the markers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...hardware import send
from ..batching import SPARE_CELLS, Table, cells_of, picked, rectangles, starts_of, tokens_of
from .transformer import Embeddings, EncoderLayer, Packing, joined


@dataclass(frozen=True)
class ReadTexts:
    """The texts' packed `states`, (tokens, width), and each layer's `keys_and_values` of them."""

    states: Tensor
    keys_and_values: Sequence[Tensor] = ()


@dataclass(frozen=True)
class SharedPass:
    """States are the mean over the `pooled` layers, which count from 1."""

    embeddings: Embeddings
    layers: Sequence[EncoderLayer]
    pooled: Sequence[int]
    dtype: torch.dtype
    device: torch.device

    def texts(self, texts: Table) -> ReadTexts:
        """They are best given longest first."""
        packing = Packing.of(texts.lengths.tolist(), self.device)
        states, kept, pooled = self._embedded(texts.packed(), packing.positions), [], []
        for number, layer in enumerate(self.layers, start=1):
            projected = layer.projected(states)
            kept.append(projected[:, states.shape[1] :])
            states = layer.finished(states, layer.mixed(projected, packing))
            pooled += [states] * (number in self.pooled)
        return ReadTexts(_mean(pooled), kept)

    def readouts(self, read: ReadTexts, starts: Tensor, pairs: Table) -> Tensor:
        """The state of each prompt's mask, (pairs, width). Its text `starts` at that token."""
        before = pairs.texts().lengths
        lengths = pairs.lengths - before
        own, rounds, kept = starts_of(lengths), [], []
        masks = send(own + pairs.landmark("readout") - before, self.device)
        for run in rectangles(pairs.lengths.tolist(), SPARE_CELLS[self.device.type]):
            queries, asked = cells_of(own[run], lengths[run])
            # A prompt's keys are its text's, then its own, which are stored after all the texts'.
            place, real = cells_of(-before[run], pairs.lengths[run])
            origins = (starts + before)[run, None], len(read.states) + own[run, None]
            keys = place + torch.where(place < 0, *origins)
            sent = (send(each, self.device) for each in (queries, keys, real[:, None, None]))
            rounds.append((masks[run, None], *sent))
            kept.append(asked.flatten())
        packed = send(torch.cat(kept).nonzero()[:, 0], self.device)

        ids = pairs.ids[tokens_of(pairs.starts + before, lengths)]
        states, pooled = self._embedded(ids, send(tokens_of(before, lengths), self.device)), []
        width = states.shape[1]
        for number, layer in enumerate(self.layers, start=1):
            projected, last = layer.projected(states), number == len(self.layers)
            stored = torch.cat([read.keys_and_values[number - 1], projected[:, width:]])
            mixed = []
            for at_masks, queries, keys, real in rounds:
                query = picked(projected[:, :width], at_masks if last else queries)
                key, value = picked(stored, keys).chunk(2, dim=2)
                mixed.append(layer.attend(query, key, value, real))
            if last:  # only the masks go on
                pooled.append(layer.finished(picked(states, masks), joined(mixed)))
            else:
                states = layer.finished(states, picked(joined(mixed), packed))
                pooled += [picked(states, masks)] if number in self.pooled else []
        return _mean(pooled)

    def _embedded(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.embeddings(send(ids, self.device), positions).to(self.dtype)


def _mean(states: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(states)).mean(dim=0, dtype=torch.float32)
