"""One pass through a text, whose keys and values then serve the prompts of all its pairs.

A prompt attends to its text and to itself, and the text to no prompt. This is PURE's
approximation (Zhong and Chen, 2021), with a prompt in place of the markers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...hardware import send
from ..tokenization import Sentence
from .transformer import Embeddings, EncoderLayer, Packing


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

    def texts(self, texts: Sequence[Tensor]) -> ReadTexts:
        """From each text's ids, best given longest first."""
        packing = Packing.of([len(ids) for ids in texts], self.device)
        states, kept, pooled = self._embedded(torch.cat(list(texts)), packing.positions), [], []
        for number, layer in enumerate(self.layers, start=1):
            projected = layer.projected(states)
            kept.append(projected[:, states.shape[1] :])
            states = layer.finished(states, layer.mixed(projected, packing))
            pooled += [states] * (number in self.pooled)
        return ReadTexts(_mean(pooled), kept)

    def readouts(self, read: ReadTexts, starts: Tensor, sentences: Sequence[Sentence]) -> Tensor:
        """The state of each prompt's mask, (sentences, width). Its text `starts` at that token."""
        prompts = [sentence.ids[len(sentence.text) :] for sentence in sentences]
        sizes = torch.tensor([[len(each.text), len(each)] for each in sentences])
        before, whole = sizes[:, :1], sizes[:, 1:]
        own = torch.arange(max(map(len, prompts))) < whole - before
        numbers = (own.flatten().cumsum(0) - 1).view_as(own)
        # A prompt's keys are its text's, then its own, which are stored after all the texts'.
        place = torch.arange(int(whole.max())).minimum(whole - 1)
        after = len(read.states) + numbers[:, :1] + place - before
        keys = torch.where(place < before, starts[:, None] + place, after)
        real = torch.arange(place.shape[1]) < whole
        readouts = torch.tensor([each.landmarks.readout for each in sentences])
        masks = numbers[:, 0] + readouts - before[:, 0]
        positions, packed = (before + torch.arange(own.shape[1]))[own], own.flatten().nonzero()
        numbers, keys, real, masks, positions, packed = (
            send(each, self.device)
            for each in (numbers, keys, real[:, None, None], masks, positions, packed[:, 0])
        )

        states, pooled = self._embedded(torch.cat(prompts), positions), []
        width = states.shape[1]
        for number, layer in enumerate(self.layers, start=1):
            projected, last = layer.projected(states), number == len(self.layers)
            stored = torch.cat([read.keys_and_values[number - 1], projected[:, width:]])
            key, value = _picked(stored, keys).chunk(2, dim=2)
            query = _picked(projected[:, :width], masks[:, None] if last else numbers)
            mixed = layer.attend(query, key, value, real)
            if last:  # only the masks go on
                pooled.append(layer.finished(_picked(states, masks), mixed))
            else:
                states = layer.finished(states, _picked(mixed, packed))
                pooled += [_picked(states, masks)] * (number in self.pooled)
        return _mean(pooled)

    def _embedded(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.embeddings(send(ids, self.device), positions).to(self.dtype)


def _picked(rows: Tensor, numbers: Tensor) -> Tensor:
    """`rows[numbers]`, several times as fast."""
    return rows.index_select(0, numbers.flatten()).unflatten(0, numbers.shape)


def _mean(states: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(states)).mean(dim=0, dtype=torch.float32)
