"""The frozen part of the encoder: from examples to what a task network takes in."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import torch
from torch import Tensor

from ..corpora import Example, fingerprint
from .cache import Entry, FeatureCache
from .encoder import Encoder
from .errors import SettingError
from .freezing import frozen_layers
from .hardware import (
    Precision,
    compute_dtype,
    dtype_of,
    memory_advice,
    pick_precision,
    side_by_side,
)
from .pooling import TUNED_PARTS, part_count, pooled_layers, standardize
from .probes import PROBES
from .recipe import Recipe
from .stack import Stack, length_batches
from .tokenization import Landmarks, Sentence, check_readable

# Raise it whenever the same text, weights and settings would give other features.
FEATURES_VERSION = 1
CHUNK_ROWS = 512

# Finished features, (rows, width) in 16 bits on the host, or sentences for the layers that train.
Inputs = Tensor | list[Sentence]


def select(inputs: Inputs, indices: Sequence[int]) -> Inputs:
    return inputs[list(indices)] if isinstance(inputs, Tensor) else [inputs[i] for i in indices]


def join(parts: Sequence[Inputs]) -> Inputs:
    if isinstance(parts[0], Tensor):
        return torch.cat([part for part in parts if isinstance(part, Tensor)])
    return [sentence for part in parts for sentence in part if isinstance(sentence, Sentence)]


def relation_groups(examples: Sequence[Example]) -> dict[str, list[int]]:
    """The indices of each relation's rows, in order of first appearance."""
    groups: dict[str, list[int]] = {}
    for index, example in enumerate(examples):
        groups.setdefault(str(example.relation), []).append(index)
    return groups


class Featurizer:
    """Runs whatever the recipe freezes, through the cache if there is one.

    Where no layer trains, it pools the states into features, unless `pool` is off. A recipe that
    tunes gets both: the frozen encoder's features, and the states below the layers that train.
    """

    def __init__(
        self,
        encoder: Encoder,
        recipe: Recipe,
        device: torch.device,
        cache: FeatureCache | None,
        pool: bool = True,
        precision: Precision | None = None,
    ) -> None:
        self.encoder, self.recipe, self.device, self.cache = encoder, recipe, device, cache
        self.markers = recipe.input == "markers"
        self.tuned_width = TUNED_PARTS * encoder.width if recipe.tunes else 0
        self.width = part_count(self.markers) * encoder.width + self.tuned_width
        self.precision: Precision = precision or pick_precision(device, encoder.width)
        self.pooled = pooled_layers(len(encoder.layers), self.markers)
        self.top = self.pooled[-1]
        trainable = self.top if recipe.trainable_layers == "all" else recipe.trainable_layers
        if trainable > self.top:
            raise SettingError(
                f"trainable_layers is {trainable}, but {encoder.name} has only {self.top} layers."
            )
        self.frozen = self.top - trainable
        self.pools = pool and not trainable
        self.depth = self.top if recipe.tunes else self.frozen

    def trainable_stack(self) -> Stack | None:
        """A fresh copy of the pretrained layers that the recipe trains."""
        if self.frozen == self.top:
            return None
        embeddings = None if self.frozen else copy.deepcopy(self.encoder.embeddings)
        layers = copy.deepcopy(self.encoder.layers[self.frozen : self.top])
        pooled = [n for n in self.pooled if n > self.frozen] if self.tuned_width else self.pooled
        dtype = compute_dtype(self.device)
        stack = Stack(embeddings, layers, self.frozen, pooled, self.markers, dtype)
        if self.tuned_width:
            stack.centre = self._centre[:TUNED_PARTS].clone()
        return stack.to(self.device).requires_grad_(True)

    def tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.encoder.tokenizer.encode(examples, self.markers, self.recipe.max_tokens)

    def encode(self, sentences: Sequence[Sentence]) -> Inputs:
        """Run the frozen layers. Nothing is stored."""
        if self.depth == 0:
            return list(sentences)
        features = torch.empty(len(sentences), self.width - self.tuned_width, dtype=torch.float16)
        encoded, stack, pooling = list(sentences), self._stack, self.pools or self.tuned_width
        centre = self._centre if pooling and not self.markers else None

        def run(indices: list[int]) -> None:
            batch = [sentences[index] for index in indices]
            if pooling:
                parts, packed = stack.pooled_and_states(batch, self.frozen)
                parts = parts if centre is None else standardize(parts, centre)
                features[indices] = parts.flatten(1).half().cpu()
            else:
                packed = torch.cat(stack.states(batch))
            if not self.pools:
                states = packed.cpu().split([len(sentence.tokens) for sentence in batch])
                for index, sentence, each in zip(indices, batch, states, strict=True):
                    encoded[index] = replace(
                        sentence,
                        tokens=each if self.frozen else sentence.tokens,
                        features=features[index] if pooling else None,
                    )

        with memory_advice("max_tokens or n_envs"):
            side_by_side(run, list(length_batches(sentences, self.device)), self.device)
        return features if self.pools else encoded

    def read(
        self,
        examples: Sequence[Example],
        progress: Callable[[int], object] = lambda rows: None,
    ) -> Inputs:
        """The inputs for rows of one split, in their order. `progress` is told of each chunk."""
        if self.cache is None or self.depth == 0 or not examples:
            starts = range(0, len(examples) or 1, 4 * CHUNK_ROWS)
            parts = []
            for chunk in (examples[start : start + 4 * CHUNK_ROWS] for start in starts):
                parts.append(self._encode_readable(chunk))
                progress(len(chunk))
            return join(parts)

        # In bf16 a row's features depend slightly on its batch-mates. Chunks never mix relations,
        # so every order of the tasks finds the same ones.
        parts, order = [], []
        for group in relation_groups(examples).values():
            for start in range(0, len(group), CHUNK_ROWS):
                chunk = [examples[i] for i in group[start : start + CHUNK_ROWS]]
                entry = self.cache.fetch(self._key(chunk), partial(self._entry, chunk))
                parts.append(_unpack(entry))
                progress(len(chunk))
            order += group
        return select(join(parts), torch.tensor(order).argsort().tolist())

    @cached_property
    def _stack(self) -> Stack:
        embeddings, device = self.encoder.embeddings, self.device
        if device.type != "cpu":
            embeddings = copy.deepcopy(embeddings).to(device)
        samples = self.tokenize(PROBES)
        layers = frozen_layers(self.encoder, self.depth, device, self.precision, samples)
        dtype = dtype_of(self.precision, device)
        return Stack(embeddings, layers, 0, self.pooled, self.markers, dtype)

    @cached_property
    def _centre(self) -> Tensor:
        with torch.no_grad():
            return self._stack(self.tokenize(PROBES)).mean(dim=0)

    def _encode_readable(self, examples: Sequence[Example]) -> Inputs:
        sentences = self.tokenize(examples)
        check_readable(examples, sentences)
        return self.encode(sentences)

    def _key(self, chunk: Sequence[Example]) -> str:
        settings = (self.recipe.input, self.recipe.max_tokens, self.frozen)
        settings += () if self.pools else ("states",)
        settings += ("features",) if self.tuned_width else ()
        precision = (self.device.type, dtype_of(self.precision, self.device))
        precision += ("int8",) if self.precision == "int8" else ()
        key = (FEATURES_VERSION, self.encoder.digest, settings, precision, fingerprint(chunk))
        return hashlib.sha256(repr(key).encode()).hexdigest()

    def _entry(self, chunk: Sequence[Example]) -> Entry:
        inputs = self._encode_readable(chunk)
        if isinstance(inputs, Tensor):
            return {"features": inputs}
        features = [sentence.features for sentence in inputs if sentence.features is not None]
        return {
            "states": torch.cat([sentence.tokens for sentence in inputs]),
            "lengths": torch.tensor([len(sentence.tokens) for sentence in inputs]),
            "landmarks": torch.tensor([sentence.landmarks for sentence in inputs]),
        } | ({"features": torch.stack(features)} if features else {})


def _unpack(entry: Entry) -> Inputs:
    if "states" not in entry:
        return entry["features"]
    states = entry["states"].split(entry["lengths"].tolist())
    features = entry.get("features", [None] * len(states))
    return [
        Sentence(tokens, Landmarks(*landmarks), features=pooled)
        for tokens, landmarks, pooled in zip(
            states, entry["landmarks"].tolist(), features, strict=True
        )
    ]
