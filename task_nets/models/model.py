"""What every saved model does: predict, evaluate, save and load."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import torch
from torch import Tensor

from ...corpora import BadRow, DataError, Example, as_examples, examples_or_errors, mention_pairs
from ..encoders.tokenization import Sentence, unreadable
from ..errors import ModelError, SettingError
from ..extraction.tagger import DEFAULT_TAGGER, Tagger
from ..extraction.triples import threshold, triples
from ..hardware import pick_device
from ..strategies.learner import check_relation_count
from . import folder as model_folder
from .books.books import Batch
from .books.entity_types import type_key
from .scores import metrics
from .scores.calibration import Scored
from .scores.metrics import Evaluation
from .scores.prediction import answer
from .scores.scoring import Scoring
from .update import Update

# Rows are predicted so many texts at a time, or so many rows if that comes first.
PREDICTION_TEXTS, PREDICTION_ROWS = 512, 4096


class Model(ABC):
    """Rows are dicts with `text`, `head`, `tail` and, to learn from, `relation`; or `Example`s,
    a pandas frame, a Hugging Face dataset or a file's path. Nothing is written until `save`.
    """

    METHOD: ClassVar[str]
    device: torch.device

    def __init__(self) -> None:
        self.scoring = Scoring()
        self._versions: set[str] = set()  # those that it was loaded from or saved as
        self._taggers: dict[str, Tagger] = {}

    @property
    def relations(self) -> tuple[str, ...]:
        """In the order in which they were first learned."""
        return self.scoring.books.schema.relations

    @property
    def negative_class(self) -> str | None:
        return self.scoring.books.schema.negative

    @abstractmethod
    def learn(
        self,
        examples: Any,
        *,
        negative: str | None = None,
        progress: Callable[[int], object] = lambda rows: None,
    ) -> Update:
        """Learn new relations, or more rows of known ones. On any error, nothing is learned."""

    @abstractmethod
    def _tokenize(self, examples: Sequence[Example]) -> list[Sentence]: ...

    @abstractmethod
    def _scored(self, sentences: Sequence[Sentence]) -> Scored:
        """On the host."""

    @abstractmethod
    def _keep(self, labels: Sequence[int]) -> None:
        """Drop all other classes."""

    @abstractmethod
    def _pack(self) -> tuple[dict[str, Any], dict[str, Tensor]]: ...

    @classmethod
    @abstractmethod
    def _unpack(
        cls, saved: model_folder.Version, device: torch.device, encoder: str | Path | None
    ) -> Self: ...

    def knows(self, relation: str | None) -> bool:
        """Whether it is one of the model's relations, in any spelling."""
        schema = self.scoring.books.schema
        return relation is not None and schema.labels().name(relation) in schema.relations

    def forget(self, *relations: str) -> None:
        """Stop predicting these relations. This is not erasure: shared weights keep traces."""
        books = self.scoring.books
        if not (names := list(dict.fromkeys(map(books.schema.find, relations)))):
            raise ModelError("Name at least one relation to forget.")
        if len(names) == len(self.relations):
            raise ModelError("That would leave no relation. Begin a new model instead.")
        kept = {n: c for n, (c, name) in enumerate(books.schema.names.items()) if name not in names}
        self._keep(list(kept))
        books = books.of(list(kept.values())).noting(action="forget", relations=names)
        self.scoring = self.scoring.under(books)

    def rename(self, old: str, new: str) -> None:
        """Give a relation another name, or merge it into the relation that has that name."""
        if not new.strip():
            raise ModelError("The new name is blank.")
        self.scoring = replace(self.scoring, books=self.scoring.books.renamed(old, new.strip()))

    def predict(self, rows: Any, *, top_k: int = 1, min_score: float = 0.0) -> list[dict[str, Any]]:
        """Each row's fields, with its `relation` and that relation's probability as `score`.

        Below `min_score` the relation is None. With `top_k` above 1, `top` lists the likeliest.
        A bad row, or one that the encoder cannot read, gets an `error` and no score.
        """
        return list(self.predict_stream(rows, top_k=top_k, min_score=min_score))

    def predict_stream(
        self, rows: Any, *, top_k: int = 1, min_score: float = 0.0
    ) -> Iterator[dict[str, Any]]:
        """`predict`, a few hundred rows at a time, in constant memory."""
        self._check_ready(top_k, min_score)
        scored = self.probabilities(examples_or_errors(rows))
        return (answer(*pair, self.relations, top_k, min_score) for pair in scored)

    def predict_pairs(
        self, text: str, mentions: Sequence[Any], *, top_k: int = 1, min_score: float = 0.0
    ) -> list[dict[str, Any]]:
        """`predict` for every ordered pair of `mentions`, each a string, [start, end], or an
        entity as transformers or spaCy give it.
        """
        if not self.negative_class:
            raise SettingError(
                "Most pairs have no relation, and this model was taught no such pair, so it would "
                "be sure of many wrong ones. Teach it a negative class: annotated documents, or "
                "rows labelled no_relation. To score pairs of your own choice, use predict."
            )
        pairs = [
            replace(
                pair,
                fields={"text": text, "head": pair.head_text, "tail": pair.tail_text}
                | {"head_span": list(pair.head), "tail_span": list(pair.tail)}
                | {key: t for key in ("head_type", "tail_type") if (t := getattr(pair, key))},
            )
            for pair in mention_pairs(text, mentions)
        ]
        return self.predict(pairs, top_k=top_k, min_score=min_score)

    def extract(
        self,
        documents: Any,
        *,
        ner: str | Path = DEFAULT_TAGGER,
        min_score: float | None = None,
        skipped: Counter[str] | None = None,
        on_error: Callable[[str], object] | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Stream the triples of texts, dicts in any document layout, `Document`s or a `Path`.

        :param ner: The token classifier for documents without entities: a hub name or a folder.
        :param min_score: The least probability of a triple: 0.5, if there is a negative class.
        :param skipped: Counts what is passed over, by its reason.
        :param on_error: Told what is wrong with each bad document. By default that is logged.
        """
        self._check_ready(1, min_score or 0)
        tagger = self._taggers.setdefault(str(ner), Tagger(str(ner), self.device))
        return triples(self, documents, tagger, threshold(self, min_score), skipped, on_error)

    def knows_types(self, types: Iterable[str]) -> bool:
        """Whether it was taught all of a tagger's types. If not, like names may mean unlike."""
        return self.scoring.books.types.known.issuperset(map(type_key, types))

    def probabilities(
        self, rows: Iterable[Example | BadRow]
    ) -> Iterator[tuple[Example | BadRow, Tensor | None]]:
        """Each row with its probability of each of `relations`, or None if it cannot be read."""
        for chunk in _chunks(rows):
            good = {i: row for i, row in enumerate(chunk) if isinstance(row, Example)}
            sentences = zip(good, self._tokenize(list(good.values())), strict=True)
            read = {i: sentence for i, sentence in sentences if sentence.readable}
            found = {}
            if read:
                scored = self._scored(list(read.values()))
                shares = self.scoring.probabilities([good[i] for i in read], scored)
                found = dict(zip(read, shares, strict=True))
            yield from ((row, found.get(i)) for i, row in enumerate(chunk))

    def evaluate(self, rows: Any, *, min_score: float = 0.0) -> Evaluation:
        """Score labelled rows. Those of relations not learned count as wrong."""
        self._check_ready(1, min_score)
        labels = self.scoring.books.schema.labels()

        def outcomes() -> Iterator[metrics.Outcome]:
            for chunk in _chunks(as_examples(rows)):
                found = [shares for _, shares in self.probabilities(chunk)]
                for example, shares in zip(chunk, found, strict=True):
                    if shares is None:
                        raise unreadable(example)
                truths = [labels.name(str(example.relation)) for example in chunk]
                shares = torch.stack(cast(list[Tensor], found))
                yield from self.scoring.outcomes(truths, shares, min_score)

        result = metrics.evaluate(outcomes(), labels.is_negative)
        if not result.rows:
            raise DataError("There are no rows to evaluate.")
        return result

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the model atomically. What the folder held becomes its previous version.

        A folder that holds another model is refused, unless this is to `overwrite` it.
        """
        if not self.relations:
            raise ModelError("The model has learned nothing yet, so there is nothing to save.")
        (description, tensors), (books, more) = self._pack(), self.scoring.pack()
        description, tensors = {"method": self.METHOD, **description, **books}, tensors | more
        based_on = None if overwrite else self._versions
        self._versions.add(
            model_folder.write(Path(folder).resolve(), description, tensors, based_on)
        )

    @classmethod
    def load(
        cls, folder: str | Path, device: str = "auto", encoder: str | Path | None = None
    ) -> Self:
        """Open a saved model on any device. `encoder` says where its encoder is, if it moved."""
        place, saved = pick_device(device), model_folder.read(Path(folder))
        if (method := saved.description["method"]) != cls.METHOD:
            raise ModelError(f"{folder} holds a {method} model, which {cls.__name__} cannot load.")
        model = cls._unpack(saved, place, encoder)
        model.scoring = Scoring.restored(saved.description, saved.tensors)
        model._versions.add(saved.id)
        return model

    def _admitted(self, rows: Any, negative: str | None) -> tuple[Batch, Update]:
        """What the rows mean for the books, and the part of the update that follows from that."""
        passed_over: Counter[str] = Counter()
        if not (examples := list(as_examples(rows, skipped=passed_over))):
            raise DataError("There are no rows to learn from.")
        batch = self.scoring.books.admit(examples, negative)
        schema = batch.books.schema
        check_relation_count(schema.names)
        if negative is not None and schema.negative is None:
            raise DataError(f"No row has the negative class {negative!r}.")
        counts = dict(Counter(schema.names[str(example.relation)] for example in batch.fresh))
        return batch, Update(
            counts,
            batch.skipped,
            new=tuple(name for name in counts if name not in self.relations),
            negative_class=schema.negative,
            corrections=dict(batch.corrections),
            several_labels=batch.several,
            passed_over=dict(passed_over),
        )

    def _calibrated(
        self,
        batch: Batch,
        update: Update,
        classes: Sequence[str],
        held: Sequence[Example],
        scored: Scored | None,
    ) -> tuple[Scoring, Update]:
        """The scoring once the batch is learned, and the update with its `held` rows' figures."""
        scoring = self.scoring.under(batch.books.of(classes))
        schema, figures = scoring.books.schema, None
        if scored is not None:
            # Held-out rows must not vouch for their own entity types.
            unseen = replace(scoring.books, types=scoring.books.types.updated((), held))
            unseen = replace(scoring, books=unseen).calibrated(held, scored)
            shares = unseen.probabilities(held, scored, corrected=False)
            truths = [schema.names[str(example.relation)] for example in held]
            figures = metrics.evaluate(unseen.outcomes(truths, shares), schema.labels().is_negative)
            scoring = replace(unseen, books=scoring.books)
        books = scoring.books.noting(
            figures,
            action="learn",
            rows=len(batch.fresh),
            new=list(update.new),
            corrections=batch.corrections.total(),
        )
        return replace(scoring, books=books), replace(update, held_out=figures)

    def _check_ready(self, top_k: int, min_score: float) -> None:
        if top_k < 1:
            raise SettingError(f"top_k must be at least 1, not {top_k}.")
        if not 0 <= min_score <= 1:
            raise SettingError(f"min_score is a probability, from 0 to 1, not {min_score}.")
        if len(self.relations) < 2:
            raise ModelError(
                f"A model predicts once it knows two relations; this one has {len(self.relations)}."
            )


def _chunks[Row: Example | BadRow](rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Consecutive pairs of one text stay together, so that they share its pass."""
    chunk: list[Row] = []
    texts, last = 0, None
    for row in rows:
        new = (text := getattr(row, "text", None)) != last or text is None
        if len(chunk) >= PREDICTION_ROWS or (new and texts >= PREDICTION_TEXTS):
            yield chunk
            chunk, texts = [], 0
        chunk.append(row)
        texts, last = texts + new, text
    if chunk:
        yield chunk
