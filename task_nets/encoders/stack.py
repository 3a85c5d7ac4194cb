"""A run of consecutive encoder layers: the frozen ones, or the ones that train."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from ..hardware import send
from ..tensors import Tensors, nested
from .batching import landmarks_of, length_batches, longest_first, starts_of
from .bert.transformer import Embeddings, EncoderLayer, Packing
from .inputs import TokenStates
from .pooling import Pooling, Shares
from .tokenization import Sentence

__all__ = ["FromIds", "FromStates", "Stack", "length_batches", "longest_first"]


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
    If it `hides_prompts`, no text attends to its prompt, as in a `SharedPass`.
    """

    def __init__(
        self,
        entry: FromIds | FromStates,
        layers: Sequence[EncoderLayer],
        start: int,
        pooled: Sequence[int],
        pooling: Pooling,
        dtype: torch.dtype,
        hides_prompts: bool = False,
    ) -> None:
        super().__init__()
        self.entry, self.layers, self.pooling = entry, nn.ModuleList(layers), pooling
        self.start, self.pooled, self.dtype = start, pooled, dtype
        self.hides_prompts = hides_prompts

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
        landmarks, wanted = landmarks_of(sentences), None
        shares = Shares.of(
            self.pooling.weights, landmarks, starts_of(lengths), lengths, self.device
        )
        # The last layer runs only at the tokens that are pooled. A GPU would have to be asked.
        if self.device.type == "cpu":
            wanted, shares = shares.narrowed()

        states, packing = self._begin(sentences, generator)
        total, kept = 0, states
        for number, layer in enumerate(self.layers, start=self.start + 1):
            last = number == self.pooled[-1]
            states = layer(states, packing, generator, wanted if last else None)
            kept = states if number == below else kept
            if number in self.pooled:
                narrow = states if last or wanted is None else states.index_select(0, wanted)
                total = total + narrow.float()
        assert isinstance(total, Tensor)
        return self.pooling(shares(total) / len(self.pooled)), kept

    def _begin(
        self, sentences: Sequence[Any], generator: torch.Generator | None
    ) -> tuple[Tensor, Packing]:
        lengths = [len(sentence) for sentence in sentences]
        packing = Packing.of(lengths, self.device, training=generator is not None)
        if self.hides_prompts:
            packing = packing.hiding(torch.tensor([s.landmarks.text_end + 1 for s in sentences]))
        return self.entry(sentences, packing, generator).to(self.dtype), packing
