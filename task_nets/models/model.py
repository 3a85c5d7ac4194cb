"""What every saved model does: predict, evaluate, save and load."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from ...corpora import DataError, Example, as_examples, is_negative, mention_pairs
from ..encoders.tokenization import Sentence, unreadable
from ..errors import ModelError, SettingError
from ..hardware import pick_device
from ..strategies.learner import check_relation_count
from . import folder as model_folder
from . import metrics
from .calibration import Calibration
from .ledger import Ledger
from .metrics import Evaluation
from .prediction import answer
from .update import Update

PREDICTION_ROWS = 512


class Model(ABC):
    """Rows are dicts with `text`, `head`, `tail` and, to learn from, `relation`; or `Example`s,
    a pandas frame, a Hugging Face dataset or a file's path. Nothing is written until `save`.
    """

    METHOD: ClassVar[str]

    def __init__(self) -> None:
        self.calibration, self._ledger = Calibration(), Ledger()
        self._versions: dict[Path, str] = {}  # what each folder held when last loaded or saved

    @property
    @abstractmethod
    def relations(self) -> tuple[str, ...]:
        """In the order in which they were first learned."""

    @abstractmethod
    def learn(
        self, examples: Any, *, progress: Callable[[int], object] = lambda rows: None
    ) -> Update:
        """Learn new relations, or more rows of known ones. On any error, nothing is learned."""

    @abstractmethod
    def _tokenize(self, examples: Sequence[Example]) -> list[Sentence]: ...

    @abstractmethod
    def _logits(self, sentences: Sequence[Sentence]) -> Tensor:
        """(sentences, relations), on the host."""

    @abstractmethod
    def _keep(self, labels: Sequence[int]) -> None:
        """Drop all other relations."""

    @abstractmethod
    def _pack(self) -> tuple[dict[str, Any], dict[str, Tensor]]: ...

    @classmethod
    @abstractmethod
    def _unpack(
        cls, saved: model_folder.Version, device: torch.device, encoder: str | Path | None
    ) -> Self: ...

    @property
    def negative_class(self) -> str | None:
        return next(filter(is_negative, self.relations), None)

    def knows(self, relation: str | None) -> bool:
        """Every spelling of the negative class counts as the model's own."""
        return relation in self.relations or (is_negative(relation) and bool(self.negative_class))

    def forget(self, *relations: str) -> None:
        """Stop predicting these relations. This is not erasure: shared weights keep traces."""
        if not relations:
            raise ModelError("Name at least one relation to forget.")
        if unknown := [name for name in relations if name not in self.relations]:
            raise ModelError(f"The model has no relation {unknown[0]!r}.")
        if set(self.relations) <= set(relations):
            raise ModelError("That would leave no relation. Begin a new model instead.")
        self._keep([label for label, name in enumerate(self.relations) if name not in relations])
        self._ledger = self._ledger.without(relations)

    def predict(self, rows: Any, *, top_k: int = 1, min_score: float = 0.0) -> list[dict[str, Any]]:
        """Each row's fields, with its `relation` and that relation's probability as `score`.

        Below `min_score` the relation is None. With `top_k` above 1, `top` lists the likeliest.
        A row that the encoder cannot read gets no relation and no score, and an `error`.
        """
        return list(self.predict_stream(rows, top_k=top_k, min_score=min_score))

    def predict_stream(
        self, rows: Any, *, top_k: int = 1, min_score: float = 0.0
    ) -> Iterator[dict[str, Any]]:
        """`predict`, a few hundred rows at a time, in constant memory."""
        self._check_ready(top_k, min_score)
        scored = self._scored(as_examples(rows, labelled=False))
        return (answer(*pair, self.relations, top_k, min_score) for pair in scored)

    def predict_pairs(
        self, text: str, mentions: Sequence[Any], *, top_k: int = 1, min_score: float = 0.0
    ) -> list[dict[str, Any]]:
        """`predict` for every ordered pair of `mentions`, each a string or [start, end]."""
        if not self.negative_class and not min_score:
            raise SettingError(
                "Most pairs have no relation, and this model would give each of them one. "
                "Teach it a negative class, such as no_relation, or give a min_score."
            )
        pairs = [
            replace(
                pair,
                fields={"head": pair.head_text, "tail": pair.tail_text}
                | {"head_span": list(pair.head), "tail_span": list(pair.tail)},
            )
            for pair in mention_pairs(text, mentions)
        ]
        return self.predict(pairs, top_k=top_k, min_score=min_score)

    def evaluate(self, rows: Any, *, min_score: float = 0.0) -> Evaluation:
        """Score labelled rows. Those of relations not learned count as wrong."""
        self._check_ready(1, min_score)

        def outcome(example: Example, probabilities: Tensor | None) -> tuple[str, Any, float]:
            if probabilities is None:
                raise unreadable(example)
            best = answer(example, probabilities, self.relations, 1, min_score)
            return str(example.relation), best["relation"], best["score"]

        result = metrics.evaluate(outcome(*pair) for pair in self._scored(as_examples(rows)))
        if not result.rows:
            raise DataError("There are no rows to evaluate.")
        return result

    def save(self, folder: str | Path) -> None:
        """Write the model atomically. What the folder held becomes its previous version."""
        if not self.relations:
            raise ModelError("The model has learned nothing yet, so there is nothing to save.")
        description, tensors = self._pack()
        description, hashes = {"method": self.METHOD, **description}, self._ledger.hashes
        tensors["calibration"] = self.calibration.losses
        tensors |= {f"ledger.{i}": hashes[n] for i, n in enumerate(self.relations) if n in hashes}
        folder = Path(folder).resolve()
        based_on = self._versions.get(folder)
        self._versions[folder] = model_folder.write(folder, description, tensors, based_on)

    @classmethod
    def load(
        cls, folder: str | Path, device: str = "auto", encoder: str | Path | None = None
    ) -> Self:
        """Open a saved model on any device. `encoder` says where its encoder is, if it moved."""
        place, saved = pick_device(device), model_folder.read(Path(folder))
        if (method := saved.description["method"]) != cls.METHOD:
            raise ModelError(f"{folder} holds a {method} model, which {cls.__name__} cannot load.")
        model, tensors = cls._unpack(saved, place, encoder), saved.tensors
        model.calibration = Calibration(tensors["calibration"])
        keys = {name: f"ledger.{label}" for label, name in enumerate(model.relations)}
        model._ledger = Ledger({name: tensors[key] for name, key in keys.items() if key in tensors})
        model._versions[Path(folder).resolve()] = saved.id
        return model

    def _to_learn(self, rows: Any) -> list[Example]:
        """The rows, with the negative class spelled as it first was."""
        examples = list(as_examples(rows))
        if not examples:
            raise DataError("There are no rows to learn from.")
        labels = [*self.relations, *(example.relation for example in examples)]
        name = next(filter(is_negative, labels), None)
        examples = [replace(e, relation=name) if is_negative(e.relation) else e for e in examples]
        check_relation_count({*self.relations, *(example.relation for example in examples)})
        return examples

    def _check_ready(self, top_k: int, min_score: float) -> None:
        if top_k < 1:
            raise SettingError(f"top_k must be at least 1, not {top_k}.")
        if not 0 <= min_score <= 1:
            raise SettingError(f"min_score is a probability, from 0 to 1, not {min_score}.")
        if len(self.relations) < 2:
            raise ModelError(
                f"A model predicts once it knows two relations; this one has {len(self.relations)}."
            )

    def _scored(self, examples: Iterator[Example]) -> Iterator[tuple[Example, Tensor | None]]:
        while chunk := list(islice(examples, PREDICTION_ROWS)):
            sentences = self._tokenize(chunk)
            logits = self._logits([sentence for sentence in sentences if sentence.readable])
            rows = iter(self.calibration.probabilities(logits))
            for example, sentence in zip(chunk, sentences, strict=True):
                yield example, next(rows) if sentence.readable else None
