"""IncreProtoNet (Ren et al., 2020) as a model that users teach, ask, save and load."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import torch
from torch import Tensor

from ...corpora import DataError, Example
from ..encoders.loading import DEFAULT_ENCODER, load_encoder, load_same_encoder
from ..encoders.rows import label_numbers
from ..encoders.tokenization import Sentence
from ..errors import SettingError
from ..hardware import pick_device
from ..increprotonet.networks import InstanceEncoder, MergedPrototypes
from ..increprotonet.token_layers import BertTokens, TokenLayer, WordTokens, embedded
from ..increprotonet.training import ProtoSettings, class_means, phase_one, train_meta
from ..tensors import nested, restore, within
from .books.books import Batch
from .dry_run import joined
from .folder import Version
from .folds import held_out_folds, without
from .model import Model
from .scores.calibration import Scored
from .update import Update


@dataclass(frozen=True)
class ProtoState:
    """The two encoders, and each relation's prototype, (relations, filters), and number of rows.

    The first `base_count` relations are the base ones.
    """

    base: InstanceEncoder
    meta: InstanceEncoder
    relations: tuple[str, ...]
    base_count: int
    prototypes: Tensor
    rows: Tensor

    def kept(self, labels: Sequence[int]) -> ProtoState:
        return replace(
            self,
            relations=tuple(self.relations[label] for label in labels),
            base_count=sum(label < self.base_count for label in labels),
            prototypes=self.prototypes[list(labels)],
            rows=self.rows[list(labels)],
        )


class IncreProtoNet(Model):
    """A two-phase prototypical network. The first `learn` trains it, and later ones only add.

    :param encoder: A hub name or a folder.
    :param word_vectors: In place of an encoder, a file in GloVe's text format.
    :param trainable_layers: How many of the encoder's top layers the first phase trains.
    :param settings: Sizes, rates and the ablations' switches.
    :param seed: Seeds both phases.
    :param device: "auto", "cpu", "cuda" or "cuda:N".
    """

    METHOD = "increprotonet"

    def __init__(
        self,
        encoder: str | Path | None = None,
        *,
        word_vectors: str | Path | None = None,
        trainable_layers: int = 0,
        settings: ProtoSettings | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        place = pick_device(device)
        if word_vectors is None:
            tokens = BertTokens(load_encoder(encoder or DEFAULT_ENCODER), trainable_layers, place)
        elif encoder is None and not trainable_layers:
            tokens = WordTokens.from_file(word_vectors)
        else:
            raise SettingError("word_vectors take the place of an encoder and its layers.")
        self._adopt(tokens, settings or ProtoSettings(), seed, place)

    def _adopt(
        self, tokens: TokenLayer, settings: ProtoSettings, seed: int, device: torch.device
    ) -> Self:
        super().__init__()
        self.tokens, self.settings, self.seed = tokens.to(device), settings, seed
        self.device = device
        self.state: ProtoState | None = None
        return self

    def learn(
        self,
        examples: Any,
        *,
        negative: str | None = None,
        progress: Callable[[int], object] = lambda rows: None,
    ) -> Update:
        """The first batch's relations are the base ones. Later rows only set prototypes.

        The first batch's held-out rows, which calibrate the scores, only set prototypes too.
        """
        batch, update = self._admitted(examples, negative)
        if self.state is None and len(update.rows) < 2:
            raise DataError("IncreProtoNet's first batch needs at least two base relations.")
        if not batch.fresh:
            return update
        before = self._unlearned(batch)
        known = before.relations if before else ()
        relations = tuple(dict.fromkeys([*known, *(str(each.relation) for each in batch.fresh)]))
        labels = label_numbers(batch.fresh, relations)
        sentences = self.tokens.read(batch.fresh, progress)

        def learned(state: ProtoState | None, rows: Sequence[int]) -> ProtoState:
            taught = relations, [sentences[row] for row in rows], labels[list(rows)]
            return self._extended(state, *taught) if state else self._trained(*taught)

        folds, parts, rest = held_out_folds(batch.fresh, known, self.seed, bool(before)), [], None
        for fold in folds:
            rest = learned(before, without(fold, len(labels)))
            parts.append(self._logits(rest, [sentences[row] for row in fold]))
        after = learned(rest, folds[-1]) if rest else learned(before, range(len(labels)))
        held = [batch.fresh[row] for fold in folds for row in fold]
        scored = joined(parts) if parts else None
        self.scoring, update = self._calibrated(batch, update, relations, held, scored)
        self.state = after
        return update

    def _unlearned(self, batch: Batch) -> ProtoState | None:
        """The state without the rows that the batch corrects. The networks keep their traces."""
        if not (state := self.state):
            return None
        if wrong := [each for each in batch.wrong if each.relation not in batch.emptied]:
            labels = label_numbers(wrong, state.relations)
            sentences = self.tokens.read(wrong, lambda rows: None)
            state = self._extended(state, state.relations, sentences, labels, sign=-1)
        return state.kept([i for i, n in enumerate(state.relations) if n not in batch.emptied])

    def _trained(
        self, relations: tuple[str, ...], sentences: list[Any], labels: Tensor
    ) -> ProtoState:
        generator = torch.Generator(self.device).manual_seed(self.seed)
        everything = list(range(len(sentences)))
        base, _, sentences, points = phase_one(
            self.tokens, sentences, everything, labels, self.settings, generator
        )
        meta = train_meta(base, sentences, points, labels, self.settings, generator)
        prototypes, rows = class_means(points, labels), labels.bincount().to(self.device)
        return ProtoState(base, meta, relations, len(relations), prototypes, rows)

    def _extended(
        self,
        known: ProtoState,
        relations: tuple[str, ...],
        sentences: list[Any],
        labels: Tensor,
        sign: int = 1,
    ) -> ProtoState:
        base, novel = self._embeddings(known, sentences)
        labels, new = labels.to(self.device), len(relations) - len(known.relations)
        points = torch.where(labels[:, None] < known.base_count, base, novel)
        sums = torch.nn.functional.pad(known.prototypes * known.rows[:, None], (0, 0, 0, new))
        added = sign * labels.bincount(None, len(relations))
        rows = torch.nn.functional.pad(known.rows, (0, new)) + added
        prototypes = sums.index_add(0, labels, points, alpha=sign) / rows[:, None]
        return replace(known, relations=relations, prototypes=prototypes, rows=rows)

    def _embeddings(self, known: ProtoState, sentences: list[Any]) -> tuple[Tensor, Tensor]:
        sentences = embedded(self.tokens, sentences, self.device)
        return known.base.embed(sentences), known.meta.embed(sentences)

    def _tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.tokens.tokenize(examples)

    def _scored(self, sentences: Sequence[Sentence]) -> Scored:
        return self._logits(cast(ProtoState, self.state), self.tokens.encode(sentences))

    def _logits(self, known: ProtoState, sentences: list[Any]) -> Scored:
        base, novel = self._embeddings(known, sentences)
        cut, align = known.base_count, self.settings.align
        merged = MergedPrototypes(
            known.prototypes[:cut], known.prototypes[cut:], known.rows[cut:], align
        )
        return Scored(merged.logits(base, novel).cpu())

    def _keep(self, labels: Sequence[int]) -> None:
        self.state = cast(ProtoState, self.state).kept(labels)

    def _pack(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        known = cast(ProtoState, self.state)
        description = {
            "relations": list(known.relations),
            "base_count": known.base_count,
            "settings": self.settings.values(),
            "seed": self.seed,
        }
        modules = {"tokens": self.tokens, "base": known.base, "meta": known.meta}
        tensors = nested({name: module.saved() for name, module in modules.items()})
        if isinstance(self.tokens, WordTokens):
            description["words"] = "\n".join(self.tokens.words)
        else:
            description["encoder"] = self.tokens.featurizer.encoder.identity()
            description["trainable_layers"] = self.tokens.featurizer.encoding.trainable_layers
        return description, {**tensors, "prototypes": known.prototypes, "rows": known.rows}

    @classmethod
    def _unpack(cls, saved: Version, device: torch.device, encoder: str | Path | None) -> Self:
        description, tensors = saved.description, saved.tensors
        if "words" in description:
            tokens = WordTokens(description["words"].split("\n"), tensors["tokens.vectors"])
        else:
            found = load_same_encoder(description["encoder"], encoder)
            tokens = BertTokens(found, description["trainable_layers"], device)
            restore(tokens.saved(), within(tensors, "tokens"))
        settings = ProtoSettings().changed(**description["settings"])

        def restored(name: str) -> InstanceEncoder:
            network = InstanceEncoder(tokens.width, settings.filters, settings.position_size)
            restore(network.saved(), within(tensors, name))
            return network.to(device).requires_grad_(False)

        model = cls.__new__(cls)._adopt(tokens, settings, description["seed"], device)
        model.state = ProtoState(
            restored("base"),
            restored("meta"),
            tuple(description["relations"]),
            description["base_count"],
            tensors["prototypes"].to(device),
            tensors["rows"].to(device),
        )
        return model
