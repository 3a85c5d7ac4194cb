"""The frozen part of the encoder: from examples to what a task network takes in."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, Literal, Self, cast

import torch
from torch import Tensor

from ...corpora import Example, fingerprint
from ..errors import SettingError
from ..hardware import (
    Precision,
    asked_precision,
    compute_dtype,
    dtype_of,
    memory_advice,
    send,
    side_by_side,
)
from .backbones import Backbone, TrainedBackbone, TunedBackbone
from .batching import length_batches
from .bert.freezing import frozen_layers
from .bert.kernels import weight_levels
from .bert.precision import pick_precision
from .bert.shared_pass import SharedPass
from .cache import Entry, FeatureCache, prepared, prepared_key
from .inputs import Inputs, TokenStates, WithFeatures, join, select
from .loading import Encoder
from .pairs import FirstStage, PairReader, pairs_per_text
from .plain_pass import Plain, PlainPass
from .pooling import (
    TUNED_PARTS,
    Pooling,
    StandardizedPooling,
    part_count,
    pooled_layers,
    standardize,
)
from .projection import Projection
from .reference_sentences import REFERENCE_SENTENCES
from .rows import Rows, relation_groups
from .stack import FromIds, FromStates, Stack
from .tokenization import Input, Landmarks, Sentence, check_readable

# Raise it whenever the same text, weights and settings would give other features.
FEATURES_VERSION = 1
CHUNK_ROWS = 512
# From so many pairs a text, the cache keeps a text's rows together in place of a relation's.
MANY_PAIRS = 1.5
# Below so many, keeping the texts' keys and values costs a CPU more than reading a few texts twice.
FEW_PAIRS = 1.1


@dataclass(frozen=True)
class Encoding:
    """How sentences are read.

    Where no layer trains, their states are pooled into features, unless `pools` is off. Under
    `tunes`, a copy of the top layers trains, and the frozen features stand beside its own.
    """

    input: Input = "prompt"
    max_tokens: int = 256
    trainable_layers: int | Literal["all"] = 0
    tunes: bool = False
    pools: bool = True


class Featurizer:
    """Runs whatever the `encoding` freezes, through the cache if there is one."""

    def __init__(
        self,
        encoder: Encoder,
        encoding: Encoding,
        device: torch.device,
        cache: FeatureCache | None,
        precision: Precision | None = None,
    ) -> None:
        self.encoder, self.encoding, self.device, self.cache = encoder, encoding, device, cache
        self.markers = encoding.input == "markers"
        self.tuned_width = TUNED_PARTS * encoder.width if encoding.tunes else 0
        self.frozen_width = part_count(self.markers) * encoder.width
        self.width = self.frozen_width + self.tuned_width
        self.shares = encoding.input == "shared"
        self._asked = precision or asked_precision()
        self.pooled = pooled_layers(encoder.depth, self.markers)
        self.top = self.pooled[-1]
        trainable = self.top if encoding.trainable_layers == "all" else encoding.trainable_layers
        if trainable:
            encoder.bert()  # no other can train
        if trainable > self.top:
            raise SettingError(
                f"trainable_layers is {trainable}, but {encoder.name} has only {self.top} layers."
            )
        self.frozen = self.top - trainable
        self.pools = encoding.pools and not trainable
        self.depth = self.top if encoding.tunes else self.frozen
        self.projections: tuple[Projection, ...] = ()

    @cached_property
    def precision(self) -> Precision:
        """What the frozen layers compute in. Finding that out starts CUDA, so it waits."""
        return pick_precision(self._asked, self.encoder, self.device, self.shares)

    def projected(self, projection: Projection) -> Self:
        """A featurizer whose finished features then pass through `projection`."""
        other = copy.copy(self)
        other.projections, other.width = (*self.projections, projection), projection.size
        return other

    def without_cache(self) -> Self:
        other = copy.copy(self)
        other.cache = None
        return other

    def backbone(self) -> Backbone:
        """What takes this featurizer's inputs, with fresh copies of the layers that train."""
        if self.frozen == self.top:
            return Backbone(self.device)
        kind = TunedBackbone if self.encoding.tunes else TrainedBackbone
        return kind(self.device, self.trainable_stack())

    def trainable_stack(self) -> Stack:
        """A fresh copy of the pretrained layers that train."""
        entry = FromStates() if self.frozen else FromIds(copy.deepcopy(self.encoder.embeddings))
        layers = [copy.deepcopy(self.encoder.layers[i]) for i in range(self.frozen, self.top)]
        pooled, pooling = self.pooled, Pooling(self.markers)
        if self.encoding.tunes:
            pooled = [number for number in pooled if number > self.frozen]
            pooling = StandardizedPooling(self.markers, self._centre[:TUNED_PARTS].clone())
        stack = Stack(entry, layers, self.frozen, pooled, pooling, compute_dtype(self.device))
        return stack.to(self.device).requires_grad_(True)

    def tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.encoder.tokenizer.encode(
            examples, self.encoding.input, self.encoding.max_tokens
        )

    def encode(self, sentences: Sequence[Sentence], first: FirstStage | None = None) -> Inputs:
        """Run the frozen layers. Nothing is stored. Only the shared input has a `first` stage."""
        return self._finished(self._on_host(self._encode(sentences, first)))

    def read(
        self, examples: Sequence[Example], progress: Callable[[int], object] = lambda rows: None
    ) -> Rows:
        """Rows of one split, in their order. `progress` is told of each chunk."""
        return Rows(tuple(examples), self._finished(self._read(examples, progress)))

    def _finished(self, inputs: Any) -> Inputs:
        for projection in self.projections:
            inputs = projection.project(inputs).half()
        return inputs

    def _on_host(self, inputs: Inputs) -> Inputs:
        return inputs.cpu() if isinstance(inputs, Tensor) else inputs

    def _encode(self, sentences: Sequence[Sentence], first: FirstStage | None = None) -> Inputs:
        """Finished features stay on the device, so that nothing here waits for it."""
        if self.depth == 0:
            return list(sentences)
        with memory_advice("max_tokens or n_envs"):
            if self.shares and (first or self._worth_sharing(sentences)):
                return self._pairs.features(sentences, self._centre, first)
            return self._encode_apart(sentences)

    def _worth_sharing(self, sentences: Sequence[Sentence]) -> bool:
        """If not, our own pass gives the same features from each pair alone."""
        has_choice = self.device.type == "cpu" and isinstance(self._stack, Stack)
        return not has_choice or pairs_per_text(sentences) >= FEW_PAIRS

    def _encode_apart(self, sentences: Sequence[Sentence]) -> Inputs:
        """With a pass for each sentence."""
        stack, pooling = self._stack, self.pools or self.encoding.tunes
        shape = (len(sentences) if pooling else 0, self.frozen_width)
        features = torch.empty(shape, dtype=torch.float16, device=self.device)
        encoded: list[Any] = list(sentences)
        centre = self._centre if pooling and not self.markers else None

        def run(indices: list[int]) -> None:
            batch, parts, packed = [sentences[index] for index in indices], None, None
            if self.pools:
                parts = stack(batch)
            elif pooling:
                parts, packed = cast(Stack, stack).pooled_and_states(batch, self.frozen)
            else:
                packed = torch.cat(stack.states(batch))
            if parts is not None:
                parts = parts if centre is None else standardize(parts, centre)
                rows = send(torch.tensor(indices), self.device)
                features.index_copy_(0, rows, parts.flatten(1).half())
            if packed is not None and self.frozen:
                states = packed.cpu().split([len(sentence) for sentence in batch])
                for index, each in zip(indices, states, strict=True):
                    encoded[index] = TokenStates(each, sentences[index].landmarks)

        side_by_side(run, list(length_batches(sentences, self.device)), self.device)
        if self.encoding.tunes:
            return list(map(WithFeatures, encoded, features.cpu(), strict=True))
        return features if self.pools else encoded

    def _read(self, examples: Sequence[Example], progress: Callable[[int], object]) -> Inputs:
        if self.cache is None or self.depth == 0 or not examples:
            parts = []
            for start in range(0, len(examples) or 1, 4 * CHUNK_ROWS):
                # A GPU works on the last chunk while this one is tokenized.
                sentences = self._readable(examples[start : start + 4 * CHUNK_ROWS])
                parts[-1:] = [*map(self._on_host, parts[-1:]), self._encode(sentences)]
                progress(len(sentences))
            return join([self._on_host(part) for part in parts])

        parts, order = [], []
        for group in self._cached_groups(examples):
            for start in range(0, len(group), CHUNK_ROWS):
                chunk = [examples[i] for i in group[start : start + CHUNK_ROWS]]
                entry = self.cache.fetch(self._key(chunk), partial(self._entry, chunk))
                parts.append(self._inputs(entry))
                progress(len(chunk))
            order += group
        return select(join(parts), torch.tensor(order).argsort().tolist())

    def _cached_groups(self, examples: Sequence[Example]) -> list[list[int]]:
        """The rows that are cached together.

        Every order of a benchmark's tasks has the same groups, if they are its relations. But
        that would read a text once for each relation in it.
        """
        texts: dict[str, list[int]] = {}
        for index, example in enumerate(examples):
            texts.setdefault(example.text, []).append(index)
        if self.shares and len(examples) >= MANY_PAIRS * len(texts):
            return [list(chain(*texts.values()))]
        return list(relation_groups(examples).values())

    @cached_property
    def _stack(self) -> Stack | PlainPass:
        """The frozen layers."""
        encoder, device, pooling = self.encoder, self.device, Pooling(self.markers)
        dtype = dtype_of(self.precision, device)
        if isinstance(encoder.model, Plain):
            return PlainPass(encoder.model, self.pooled, pooling, dtype, device)
        embeddings = encoder.embeddings
        if device.type != "cpu":
            embeddings = copy.deepcopy(embeddings).to(device)
        form = "markers" if self.markers else "prompt"
        samples = encoder.tokenizer.encode(REFERENCE_SENTENCES, form, self.encoding.max_tokens)
        layers = frozen_layers(encoder, self.depth, device, self.precision, samples)
        return Stack(FromIds(embeddings), layers, 0, self.pooled, pooling, dtype, self.shares)

    @cached_property
    def _pairs(self) -> PairReader:
        if isinstance(stack := self._stack, PlainPass):
            return PairReader(stack, self.device)
        embeddings, layers = cast(FromIds, stack.entry).embeddings, cast(Any, stack.layers)
        shared = SharedPass(embeddings, layers, self.pooled, stack.dtype, self.device)
        return PairReader(shared, self.device)

    @cached_property
    def _centre(self) -> Tensor:
        """The origin of the features, (parts, width)."""

        @torch.no_grad()
        def compute() -> Entry:
            parts = self._pairs.parts if self.shares else self._stack
            return {"centre": parts(self.tokenize(REFERENCE_SENTENCES)).mean(dim=0)}

        if self.device.type != "cpu":
            return compute()["centre"]
        key = prepared_key("centre", self._key(REFERENCE_SENTENCES), self.encoder.model.settings)
        return prepared(key, compute)["centre"].clone()

    def _readable(self, examples: Sequence[Example]) -> list[Sentence]:
        sentences = self.tokenize(examples)
        check_readable(examples, sentences)
        return sentences

    def _key(self, chunk: Sequence[Example]) -> str:
        settings = (self.encoding.input, self.encoding.max_tokens, self.frozen)
        settings += () if self.pools else ("states",)
        settings += ("features",) if self.tuned_width else ()
        precision = (self.device.type, dtype_of(self.precision, self.device))
        precision += ("int8", weight_levels()) if self.precision == "int8" else ()
        key = (FEATURES_VERSION, self.encoder.digest, settings, precision, fingerprint(chunk))
        return hashlib.sha256(repr(key).encode()).hexdigest()

    def _entry(self, chunk: Sequence[Example]) -> Entry:
        inputs = self._on_host(self._encode(self._readable(chunk)))
        if isinstance(inputs, Tensor):
            return {"features": inputs}
        entry = {}
        if self.encoding.tunes:
            entry["features"] = torch.stack([each.features for each in inputs])
            inputs = [each.tokens for each in inputs]
        return entry | {
            "states": torch.cat([each.states if self.frozen else each.ids for each in inputs]),
            "lengths": torch.tensor([len(each) for each in inputs]),
            "landmarks": torch.tensor([each.landmarks for each in inputs]),
        }

    def _inputs(self, entry: Entry) -> Inputs:
        if self.pools:
            return entry["features"]
        landmarks = map(Landmarks._make, entry["landmarks"].tolist())
        tokens = entry["states"].split(entry["lengths"].tolist())
        inputs = list(map(TokenStates if self.frozen else Sentence, tokens, landmarks, strict=True))
        return (
            list(map(WithFeatures, inputs, entry["features"], strict=True))
            if self.encoding.tunes
            else inputs
        )
