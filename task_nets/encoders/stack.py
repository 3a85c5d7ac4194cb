"""A run of consecutive encoder layers: the frozen ones, or the ones that train."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, cast

import torch
from torch import Tensor, nn

from ..hardware import send
from ..tensors import Tensors, nested
from .bert.transformer import Embeddings, EncoderLayer, Packing
from .inputs import TokenStates
from .pooling import Pooling
from .tokenization import Sentence

BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}


def longest_first(sentences: Sequence[Sized], indices: Iterable[int]) -> list[int]:
    return sorted(indices, key=lambda index: -len(sentences[index]))


def length_batches(sentences: Sequence[Sized], device: torch.device) -> Iterator[list[int]]:
    """Indices of the sentences, longest first, in batches of a bounded number of tokens."""
    batch: list[int] = []
    tokens = 0
    for index in longest_first(sentences, range(len(sentences))):
        batch.append(index)
        tokens += len(sentences[index])
        if tokens >= BATCH_TOKENS[device.type]:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch


class FromStates(nn.Module):
    """The entry of a stack that goes on from the layers below it."""

    def forward(
        self, batch: Sequence[TokenStates], packing: Packing, generator: torch.Generator | None
    ) -> Tensor:
        return send(torch.cat([each.states for each in batch]), packing.positions.device)

    def matrices(self) -> list[Tensor]:
        return []

    def saved(self) -> Tensors:
        return {}


class FromIds(nn.Module):
    """The entry of a stack that begins at the encoder's bottom."""

    def __init__(self, embeddings: Embeddings) -> None:
        super().__init__()
        self.embeddings = embeddings

    def forward(
        self, batch: Sequence[Sentence], packing: Packing, generator: torch.Generator | None
    ) -> Tensor:
        ids = send(torch.cat([each.ids for each in batch]), packing.positions.device)
        return self.embeddings(ids, packing.positions, generator)

    def matrices(self) -> list[Tensor]:
        return [self.embeddings.words]

    def saved(self) -> Tensors:
        return nested({"embeddings": self.embeddings.saved()})


class Stack(nn.Module):
    """The `layers` above the encoder's first `start`, whose states have `dtype`.

    Its sentences are whatever its `entry` takes. The layers numbered in `pooled` are averaged.
    """

    def __init__(
        self,
        entry: FromIds | FromStates,
        layers: Sequence[EncoderLayer],
        start: int,
        pooled: Sequence[int],
        pooling: Pooling,
        dtype: torch.dtype,
    ) -> None:
        super().__init__()
        self.entry, self.layers, self.pooling = entry, nn.ModuleList(layers), pooling
        self.start, self.pooled, self.dtype = start, pooled, dtype

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def matrices(self) -> list[Tensor]:
        """The large parameters: the layers' matrices and the word vectors."""
        own = (weights for weights in self.layers.parameters() if weights.dim() == 2)
        return [*self.entry.matrices(), *own]

    def saved(self) -> Tensors:
        layers = {f"layers.{i}": cast(EncoderLayer, e).saved() for i, e in enumerate(self.layers)}
        return self.entry.saved() | nested(layers) | self.pooling.saved()

    def states(
        self, sentences: Sequence[Any], generator: torch.Generator | None = None
    ) -> list[Tensor]:
        """The last layer's states of each sentence, (length, width)."""
        states, packing = self._begin(sentences, generator)
        for layer in self.layers:
            states = layer(states, packing, generator)
        return list(states.split([len(sentence) for sentence in sentences]))

    def forward(self, sentences: Sequence[Any], generator: torch.Generator | None = None) -> Tensor:
        """The pooled parts, (sentences, parts, width). Dropout needs a generator."""
        return self.pooled_and_states(sentences, 0, generator)[0]

    def pooled_and_states(
        self, sentences: Sequence[Any], below: int, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """`forward`, and the packed states after the encoder's first `below` layers."""
        lengths = torch.tensor([len(sentence) for sentence in sentences])
        landmarks = [sentence.landmarks for sentence in sentences]
        weights = self.pooling.weights(landmarks, int(lengths.max()))
        real = torch.arange(weights.shape[2]) < lengths[:, None]
        used = (weights != 0).any(dim=1)
        # The last layer runs only at the tokens that are pooled.
        wanted = send(used[real].nonzero()[:, 0], self.device)
        cells = send((used.flatten().cumsum(0) - 1).clamp(min=0), self.device)

        states, packing = self._begin(sentences, generator)
        total, kept = 0, states
        for number, layer in enumerate(self.layers, start=self.start + 1):
            last = number == self.pooled[-1]
            states = layer(states, packing, generator, wanted if last else None)
            kept = states if number == below else kept
            if number in self.pooled:
                total = total + (states if last else states.index_select(0, wanted)).float()
        assert isinstance(total, Tensor)
        with torch.autocast(self.device.type, enabled=False):
            padded = total.index_select(0, cells).view(len(sentences), -1, total.shape[1])
            parts = send(weights / len(self.pooled), self.device) @ padded
        return self.pooling(parts), kept

    def _begin(
        self, sentences: Sequence[Any], generator: torch.Generator | None
    ) -> tuple[Tensor, Packing]:
        lengths = [len(sentence) for sentence in sentences]
        packing = Packing.of(lengths, self.device, training=generator is not None)
        return self.entry(sentences, packing, generator).to(self.dtype), packing
