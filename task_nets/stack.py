"""A run of consecutive encoder layers: the frozen ones, or the ones that train."""

import copy
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn

from .encoder import Encoder
from .hardware import compute_dtype, send
from .pooling import pooled_layers, pooling_weights
from .tokenization import Sentence
from .transformer import EncoderLayer, Packing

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
    """A copy of layers `start` to `stop` of an encoder, with the embeddings if it starts at 0."""

    def __init__(self, encoder: Encoder, start: int, stop: int, markers: bool) -> None:
        super().__init__()
        self.start, self.markers = start, markers
        self.pooled = pooled_layers(len(encoder.layers), markers)
        self.embeddings = copy.deepcopy(encoder.embeddings) if start == 0 else None
        self.layers = nn.ModuleList(copy.deepcopy(encoder.layers[start:stop]))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def matrices(self) -> list[Tensor]:
        """The large parameters: the layers' matrices and the word vectors."""
        words = [self.embeddings.words] if self.embeddings else []
        return [*words, *(weights for weights in self.layers.parameters() if weights.dim() == 2)]

    def freeze(self, device: torch.device) -> "Stack":
        """Move to the device, for inference only."""
        for module in self.to(device).layers:
            assert isinstance(module, EncoderLayer)
            module.freeze(device)
        return self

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
        lengths = torch.tensor([len(sentence.tokens) for sentence in sentences])
        weights = pooling_weights(
            [s.landmarks for s in sentences], int(lengths.max()), self.markers
        )
        real = torch.arange(weights.shape[2]) < lengths[:, None]
        used = (weights != 0).any(dim=1)
        # The last layer runs only at the tokens that are pooled.
        wanted = send(used[real].nonzero()[:, 0], self.device)
        cells = send((used.flatten().cumsum(0) - 1).clamp(min=0), self.device)

        states, packing = self._begin(sentences, generator)
        total = 0
        for number, layer in enumerate(self.layers, start=self.start + 1):
            last = number == self.pooled[-1]
            states = layer(states, packing, generator, wanted if last else None)
            if number in self.pooled:
                total = total + (states if last else states[wanted]).float()
        assert isinstance(total, Tensor)
        with torch.autocast(self.device.type, enabled=False):
            padded = total.index_select(0, cells).view(len(sentences), -1, total.shape[1])
            return send(weights / len(self.pooled), self.device) @ padded

    def _begin(
        self, sentences: Sequence[Sentence], generator: torch.Generator | None
    ) -> tuple[Tensor, Packing]:
        packing = Packing.of([len(sentence.tokens) for sentence in sentences], self.device)
        tokens = send(torch.cat([sentence.tokens for sentence in sentences]), self.device)
        if self.embeddings is not None:
            tokens = self.embeddings(tokens, packing, generator)
        return tokens.to(compute_dtype(self.device)), packing
