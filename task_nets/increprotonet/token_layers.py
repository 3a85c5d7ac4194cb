"""IncreProtoNet's token embedding layer (section 3.2.1): BERT's states, or word vectors."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from tokenizers import Tokenizer as Backend
from tokenizers import models, normalizers, pre_tokenizers
from torch import Tensor, nn

from ...corpora import DataError, Example
from ..encoders.batching import length_batches
from ..encoders.cache import FeatureCache
from ..encoders.featurizer import Encoding, Featurizer
from ..encoders.inputs import TokenStates
from ..encoders.loading import Encoder
from ..encoders.tokenization import Sentence, Special, Tokenizer, check_readable
from ..hardware import autocast, send
from ..tensors import Tensors, nested

# GloVe's files list the most frequent words first.
MAX_WORDS = 400_000
SPECIAL = ("[UNK]", "[CLS]", "[SEP]", "[MASK]")
MAX_TOKENS = 256


class BertTokens(nn.Module):
    """The states of a prompted sentence. Only the layers that train are parameters."""

    def __init__(
        self,
        encoder: Encoder,
        trainable_layers: int,
        device: torch.device,
        cache: FeatureCache | None = None,
    ) -> None:
        super().__init__()
        encoding = Encoding("prompt", MAX_TOKENS, trainable_layers, pools=False)
        self.featurizer, self.width = Featurizer(encoder, encoding, device, cache), encoder.width
        self.reset()

    def reset(self) -> None:
        """Go back to the pretrained weights."""
        self.stack = self.featurizer.trainable_stack()

    def saved(self) -> Tensors:
        return nested({"stack": self.stack.saved()})

    def tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.featurizer.tokenize(examples)

    def encode(self, sentences: Sequence[Sentence]) -> list[Any]:
        return cast(list[Any], self.featurizer.encode(sentences))

    def read(self, examples: Sequence[Example], progress: Callable[[int], object]) -> list[Any]:
        return cast(list[Any], self.featurizer.read(examples, progress).inputs)

    def forward(self, batch: Sequence[Any], generator: torch.Generator | None) -> list[Tensor]:
        """Each sentence's vectors, (length, width)."""
        return (
            self.stack.states(batch, generator) if self.stack.layers else [s.states for s in batch]
        )


class WordTokens(nn.Module):
    """A vector per word, with one for all unknown words. They train with the base network."""

    def __init__(self, words: Sequence[str], vectors: Tensor) -> None:
        """`words` begin with the `SPECIAL` ones, and `vectors` are (words, width)."""
        super().__init__()
        self.words, self.width, self.vectors = list(words), vectors.shape[1], nn.Parameter(vectors)
        backend = Backend(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
        if all(word == word.lower() for word in words[len(SPECIAL) :]):
            backend.normalizer = normalizers.Lowercase()
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        special = Special(unknown=0, start=1, end=2, mask=3)
        self.tokenizer = Tokenizer(backend, special, len(words), MAX_TOKENS)

    def saved(self) -> Tensors:
        return {"vectors": self.vectors}

    @classmethod
    def from_file(cls, path: str | Path) -> WordTokens:
        """From GloVe's text format: on each line a word, then its numbers."""
        found: dict[str, np.ndarray] = {}
        width = number = 0
        try:
            with open(path, encoding="utf-8-sig") as lines:
                for number, line in enumerate(islice(lines, MAX_WORDS), start=1):
                    cells = line.rstrip().replace("\t", " ").split(" ")
                    if not line.strip() or (number == 1 and len(cells) == 2):
                        continue  # blank, or word2vec's header
                    width = width or len(cells) - 1
                    vector = np.array(cells[-width:], np.float32)
                    if len(cells) <= width or not np.isfinite(vector).all():
                        raise ValueError(f"expected a word and {width} numbers")
                    found.setdefault(" ".join(cells[:-width]), vector)
        except ValueError as error:
            raise DataError(f"{path}, line {number}: not GloVe's text format ({error})") from None
        if not found:
            raise DataError(f"{path} holds no word vectors")
        special = np.random.default_rng(0).uniform(-0.01, 0.01, (len(SPECIAL), width))
        table = dict(zip(SPECIAL, special.astype(np.float32), strict=True)) | found
        return cls(list(table), torch.from_numpy(np.stack(list(table.values()))))

    def tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.tokenizer.encode(examples, "prompt", MAX_TOKENS)

    def encode(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        return list(sentences)

    def read(
        self, examples: Sequence[Example], progress: Callable[[int], object]
    ) -> list[Sentence]:
        sentences = self.tokenize(examples)
        check_readable(examples, sentences)
        progress(len(examples))
        return sentences

    def forward(self, batch: Sequence[Sentence], generator: torch.Generator | None) -> list[Tensor]:
        """Each sentence's vectors, (length, width)."""
        ids = send(torch.cat([sentence.ids for sentence in batch]), self.vectors.device)
        vectors = nn.functional.embedding(ids, self.vectors)
        return list(vectors.split([len(sentence) for sentence in batch]))


type TokenLayer = BertTokens | WordTokens


def token_states(
    layer: TokenLayer, batch: Sequence[Any], generator: torch.Generator | None
) -> list[TokenStates]:
    """From what `layer` has read. Dropout needs a generator."""
    pairs = zip(layer(batch, generator), batch, strict=True)
    return [TokenStates(states, sentence.landmarks) for states, sentence in pairs]


def embedded(
    layer: TokenLayer, sentences: Sequence[Any], device: torch.device
) -> list[TokenStates]:
    """The sentences' final token vectors, on the host, once the layer no longer trains."""
    done = list(sentences)
    with torch.no_grad(), autocast(device):
        for indices in length_batches(sentences, device):
            batch = token_states(layer, [sentences[index] for index in indices], None)
            for index, each in zip(indices, batch, strict=True):
                done[index] = TokenStates(each.states.cpu(), each.landmarks)
    return done
