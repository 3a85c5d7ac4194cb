"""IncreProtoNet's token embedding layer (section 3.2.1): BERT's states, or word vectors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ..corpora import DataError, Example
from .cache import FeatureCache
from .encoder import Encoder
from .featurizer import Featurizer
from .hardware import autocast, send
from .recipe import Recipe
from .stack import length_batches
from .tokenization import Sentence, Tokenizer, check_readable

# GloVe's files list the most frequent words first.
MAX_WORDS = 400_000
SPECIAL = {"unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]", "mask_token": "[MASK]"}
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
        recipe = Recipe(
            memory="sentences", trainable_layers=trainable_layers, max_tokens=MAX_TOKENS
        )
        self.featurizer = Featurizer(encoder, recipe, device, cache, pool=False)
        self.stack, self.width = self.featurizer.trainable_stack(), encoder.width

    def tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.featurizer.tokenize(examples)

    def encode(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        return cast(list[Sentence], self.featurizer.encode(sentences))

    def read(
        self, examples: Sequence[Example], progress: Callable[[int], object]
    ) -> list[Sentence]:
        return cast(list[Sentence], self.featurizer.read(examples, progress))

    def forward(self, batch: Sequence[Sentence], generator: torch.Generator | None) -> list[Tensor]:
        """Each sentence's vectors, (length, width)."""
        return self.stack.states(batch, generator) if self.stack else [s.tokens for s in batch]


class WordTokens(nn.Module):
    """A vector per word, with one for all unknown words. They train with the base network."""

    def __init__(self, words: Sequence[str], vectors: Tensor) -> None:
        """`words` begin with the `SPECIAL` ones, and `vectors` are (words, width)."""
        from tokenizers import Tokenizer as Backend
        from tokenizers import models, normalizers, pre_tokenizers
        from transformers import PreTrainedTokenizerFast

        super().__init__()
        self.words, self.width, self.vectors = list(words), vectors.shape[1], nn.Parameter(vectors)
        backend = Backend(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
        if all(word == word.lower() for word in words[len(SPECIAL) :]):
            backend.normalizer = normalizers.Lowercase()
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        vocabulary = PreTrainedTokenizerFast(tokenizer_object=backend, **SPECIAL)
        self.tokenizer = Tokenizer(vocabulary, len(words), MAX_TOKENS)

    @classmethod
    def from_file(cls, path: str | Path) -> "WordTokens":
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
        table = dict(zip(SPECIAL.values(), special.astype(np.float32), strict=True)) | found
        return cls(list(table), torch.from_numpy(np.stack(list(table.values()))))

    def tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.tokenizer.encode(examples, markers=False, max_tokens=MAX_TOKENS)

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
        ids = send(torch.cat([sentence.tokens for sentence in batch]), self.vectors.device)
        vectors = nn.functional.embedding(ids, self.vectors)
        return list(vectors.split([len(sentence.tokens) for sentence in batch]))


TokenLayer = BertTokens | WordTokens


def embedded(
    layer: TokenLayer, sentences: Sequence[Sentence], device: torch.device
) -> list[Sentence]:
    """The sentences with their final token vectors, once the layer no longer trains."""
    done = list(sentences)
    with torch.no_grad(), autocast(device):
        for indices in length_batches(sentences, device):
            vectors = layer([sentences[index] for index in indices], None)
            for index, each in zip(indices, vectors, strict=True):
                done[index] = replace(sentences[index], tokens=each.cpu())
    return done
