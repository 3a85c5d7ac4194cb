"""A run of consecutive encoder layers: the frozen ones, or the ones that train."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn

from .hardware import send
from .pooling import pooling_weights, standardize
from .tokenization import Sentence
from .transformer import Embeddings, EncoderLayer, Packing

BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}


def longest_first(sentences: Sequence[Sentence], indices: Iterable[int]) -> list[int]:
    return sorted(indices, key=lambda index: -len(sentences[index].tokens))


def length_batches(sentences: Sequence[Sentence], device: torch.device) -> Iterator[list[int]]:
    """Indices of the sentences, longest first, in batches of a bounded number of tokens."""
    batch: list[int] = []
    tokens = 0
    for index in longest_first(sentences, range(len(sentences))):
        batch.append(index)
        tokens += len(sentences[index].tokens)
        if tokens >= BATCH_TOKENS[device.type]:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch


class Stack(nn.Module):
    """The `layers` above the encoder's first `start`, whose states have `dtype`.

    Without `embeddings` it takes the states of the layers below. Once it is given a `centre`,
    (parts, width), it pools only so many parts, and standardizes them.
    """

    centre: Tensor | None

    def __init__(
        self,
        embeddings: Embeddings | None,
        layers: Sequence[EncoderLayer],
        start: int,
        pooled: Sequence[int],
        markers: bool,
        dtype: torch.dtype,
    ) -> None:
        super().__init__()
        self.embeddings, self.layers = embeddings, nn.ModuleList(layers)
        self.start, self.pooled, self.markers, self.dtype = start, pooled, markers, dtype
        self.register_buffer("centre", None)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def matrices(self) -> list[Tensor]:
        """The large parameters: the layers' matrices and the word vectors."""
        words = [self.embeddings.words] if self.embeddings else []
        return [*words, *(weights for weights in self.layers.parameters() if weights.dim() == 2)]

    def states(
        self, sentences: Sequence[Sentence], generator: torch.Generator | None = None
    ) -> list[Tensor]:
        """The last layer's states of each sentence, (length, width)."""
        states, packing = self._begin(sentences, generator)
        for layer in self.layers:
            states = layer(states, packing, generator)
        return list(states.split([len(sentence.tokens) for sentence in sentences]))

    def forward(
        self, sentences: Sequence[Sentence], generator: torch.Generator | None = None
    ) -> Tensor:
        """The pooled parts, (sentences, parts, width). Dropout needs a generator."""
        return self.pooled_and_states(sentences, 0, generator)[0]

    def pooled_and_states(
        self, sentences: Sequence[Sentence], below: int, generator: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """`forward`, and the packed states after the encoder's first `below` layers."""
        lengths = torch.tensor([len(sentence.tokens) for sentence in sentences])
        landmarks = [sentence.landmarks for sentence in sentences]
        weights = pooling_weights(landmarks, int(lengths.max()), self.markers)
        weights = weights if self.centre is None else weights[:, : len(self.centre)]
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
        return (parts if self.centre is None else standardize(parts, self.centre)), kept

    def _begin(
        self, sentences: Sequence[Sentence], generator: torch.Generator | None
    ) -> tuple[Tensor, Packing]:
        lengths = [len(sentence.tokens) for sentence in sentences]
        packing = Packing.of(lengths, self.device, training=generator is not None)
        tokens = send(torch.cat([sentence.tokens for sentence in sentences]), self.device)
        if self.embeddings is not None:
            tokens = self.embeddings(tokens, packing, generator)
        return tokens.to(self.dtype), packing
