"""The model that users teach, ask, save and load."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from ..corpora import DataError, Example, as_examples, is_negative, mention_pairs
from . import metrics, model_folder
from .actions import parse_actions
from .calibration import Calibration
from .encoder import DEFAULT_ENCODER, load_encoder
from .errors import EncoderError, ModelError, SettingError
from .hardware import pick_device
from .knowledge import Knowledge
from .learner import Learner, check_relation_count, observation_of
from .ledger import Ledger
from .metrics import Evaluation
from .prediction import answer
from .recipe import Recipe, get_recipe
from .rows import Rows
from .serialization import pack, unpack
from .tokenization import UNREADABLE
from .update import Proposer, Update, UpdateRefused, run_trial

PREDICTION_ROWS = 512


class RelationExtractor:
    """A relation classifier that goes on learning, without its old data.

    Rows are dicts with `text`, `head`, `tail` and, to learn from, `relation`; or `Example`s, a
    pandas frame, a Hugging Face dataset or a file's path. Nothing is written until `save`.

    :param encoder: A hub name or a folder.
    :param recipe: "fast", "paper" or a `Recipe`.
    :param trainable_layers: Overrides the recipe's.
    :param seed: With the number of batches so far, it seeds each one's training.
    :param device: "auto", "cpu", "cuda" or "cuda:N".
    """

    def __init__(
        self,
        encoder: str | Path = DEFAULT_ENCODER,
        recipe: str | Recipe = "fast",
        *,
        trainable_layers: int | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        recipe, place = get_recipe(recipe, trainable_layers=trainable_layers), pick_device(device)
        learner = Learner(load_encoder(encoder), recipe, place, cache=None)
        self._adopt(learner, learner.start(), seed)

    def _adopt(self, learner: Learner, knowledge: Knowledge, seed: int) -> Self:
        self.learner, self.knowledge, self.seed = learner, knowledge, seed
        self._calibration, self._ledger = Calibration(), Ledger()
        self._versions: dict[Path, str] = {}  # what each folder held when last loaded or saved
        return self

    @classmethod
    def from_knowledge(
        cls,
        learner: Learner,
        knowledge: Knowledge,
        seed: int,
        learned: Sequence[Example] = (),
        held_out: Sequence[Rows] = (),
    ) -> Self:
        """The model of a pass over a stream, calibrated on rows that it has not `learned`."""
        model = cls.__new__(cls)._adopt(learner, knowledge, seed)
        _, model._ledger = model._ledger.admit(learned)
        if held_out:
            logits = torch.cat([knowledge.network.scores(rows.inputs) for rows in held_out])
            labels = torch.cat([rows.labels(knowledge.relations) for rows in held_out])
            model._calibration = Calibration().updated(logits, labels)
        return model

    @property
    def relations(self) -> tuple[str, ...]:
        return self.knowledge.relations

    @property
    def negative_class(self) -> str | None:
        return next(filter(is_negative, self.relations), None)

    def knows(self, relation: str | None) -> bool:
        """Every spelling of the negative class counts as the model's own."""
        return relation in self.relations or (is_negative(relation) and bool(self.negative_class))

    def learn(
        self,
        examples: Any,
        actions: str | Iterable[Any] | None = None,
        *,
        propose: Proposer | None = None,
        check: Any = None,
        max_drop: float | None = None,
        progress: Callable[[int], object] = lambda rows: None,
    ) -> Update:
        """Learn new relations, or more rows of known ones. On any error, nothing is learned.

        :param actions: Three actions, such as "reload,fuse,add". By default the recipe's.
        :param propose: Gives actions that replace those if they do as well in a trial.
        :param check: Labelled rows to score before and after.
        :param max_drop: Raise `UpdateRefused` if the check rows of relations already known lose
            more points of accuracy than this.
        :param progress: Called with the number of rows encoded since its last call.
        """
        chosen = None if actions is None else parse_actions(actions)
        given = self._one_negative_class(as_examples(examples))
        if not given:
            raise DataError("There are no rows to learn from.")
        check_relation_count({*self.relations, *(example.relation for example in given)})
        checked = self._check_rows(check, max_drop)
        fresh, ledger = self._ledger.admit(given)
        if not fresh:
            return Update(skipped=len(given))

        learner, before, calibration = self.learner, self.knowledge, self._calibration
        rows = learner.read(fresh, progress, store=False)
        proposed = held_out = None
        if propose and before.network.funnel.trained:
            observation = observation_of(learner.similarities(before, rows))
            funnel = before.network.funnel
            proposed = funnel.effective(propose([observation], funnel.masks()))
        candidates = [proposed, chosen] if proposed else [chosen]
        if trial := run_trial(learner, before, rows, candidates, self.seed):
            chosen = trial.actions
            calibration = calibration.updated(trial.logits, trial.held.labels(trial.relations))
            held_out = _evaluation(trial.held, calibration, trial.logits, trial.relations)
        after = learner.learn(before, learner.lesson(before, rows), chosen, self.seed)

        counts = dict(Counter(str(example.relation) for example in fresh))
        update = Update(counts, len(given) - len(fresh), held_out, after.actions, proposed)
        if checked is not None and len(after.relations) > 1:
            update = self._compared(update, checked, after, calibration)
        if max_drop is not None and update.drop is not None and update.drop > max_drop:
            raise UpdateRefused(update, max_drop)
        self.knowledge, self._calibration, self._ledger = after, calibration, ledger
        return update

    def forget(self, *relations: str) -> None:
        """Stop predicting these relations. This is not erasure: shared weights keep traces."""
        if not relations:
            raise ModelError("Name at least one relation to forget.")
        if unknown := [name for name in relations if name not in self.relations]:
            raise ModelError(f"The model has no relation {unknown[0]!r}.")
        if set(self.relations) <= set(relations):
            raise ModelError("That would leave no relation. Begin a new model instead.")
        self.knowledge = self.learner.forget(self.knowledge, relations)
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
                raise DataError(f"{example.origin or repr(example.text[:40])}: {UNREADABLE}")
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
        knowledge, tensors = pack(self.knowledge)
        encoder, hashes = self.learner.encoder, self._ledger.hashes
        description = {
            "encoder": {"name": encoder.name, "revision": encoder.revision, "hash": encoder.digest},
            "recipe": asdict(self.learner.recipe),
            "seed": self.seed,
            **knowledge,
        }
        tensors["calibration"] = self._calibration.losses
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
        description, tensors = saved.description, saved.tensors
        wanted = description["encoder"]
        same = encoder is None or str(encoder) == wanted["name"]
        found = load_encoder(encoder or wanted["name"], wanted["revision"] if same else None)
        if found.digest != wanted["hash"]:
            raise EncoderError(
                f"The encoder {found.name} is not the one that the model in {folder} was trained "
                f"on: its weights or its vocabulary differ from those of {wanted['name']} then."
            )
        learner = Learner(found, Recipe(**description["recipe"]), place, cache=None)
        knowledge = unpack(learner, description, tensors)
        model = cls.__new__(cls)._adopt(learner, knowledge, description["seed"])
        model._calibration = Calibration(tensors["calibration"])
        keys = {name: f"ledger.{label}" for label, name in enumerate(knowledge.relations)}
        model._ledger = Ledger({name: tensors[key] for name, key in keys.items() if key in tensors})
        model._versions[Path(folder).resolve()] = saved.id
        return model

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
        featurizer = self.learner.featurizer
        while chunk := list(islice(examples, PREDICTION_ROWS)):
            sentences = featurizer.tokenize(chunk)
            inputs = featurizer.encode([sentence for sentence in sentences if sentence.readable])
            rows = iter(self._calibration.probabilities(self.knowledge.network.scores(inputs)))
            for example, sentence in zip(chunk, sentences, strict=True):
                yield example, next(rows) if sentence.readable else None

    def _one_negative_class(self, examples: Iterable[Example]) -> list[Example]:
        """The examples, with the negative class spelled as it first was."""
        examples = list(examples)
        name = self.negative_class or next(
            filter(is_negative, (e.relation for e in examples)), None
        )
        return [replace(e, relation=name) if is_negative(e.relation) else e for e in examples]

    def _check_rows(self, check: Any, max_drop: float | None) -> Rows | None:
        examples = [] if check is None else list(as_examples(check))
        if max_drop is not None:
            if not max_drop >= 0:
                raise SettingError(f"max_drop must be 0 or more, not {max_drop}.")
            if len(self.relations) < 2 or not any(self.knows(e.relation) for e in examples):
                raise SettingError(
                    "max_drop needs a model that already predicts, and check rows of its relations."
                )
        return self.learner.read(examples, store=False) if examples else None

    def _compared(
        self, update: Update, checked: Rows, after: Knowledge, calibration: Calibration
    ) -> Update:
        def score(knowledge: Knowledge, calibration: Calibration, rows: Rows) -> Evaluation:
            logits = knowledge.network.scores(rows.inputs)
            return _evaluation(rows, calibration, logits, knowledge.relations)

        update = replace(update, after=score(after, calibration, checked))
        # Rows of new relations were all wrong before, and their gain would hide a drop.
        known = checked.take([i for i, e in enumerate(checked.examples) if self.knows(e.relation)])
        if len(self.relations) < 2 or not len(known):
            return update
        before = score(self.knowledge, self._calibration, known)
        drop = before.accuracy - score(after, calibration, known).accuracy
        return replace(update, before=before, drop=drop)


def _evaluation(
    rows: Rows, calibration: Calibration, logits: Tensor, relations: Sequence[str]
) -> Evaluation:
    scores, labels = calibration.probabilities(logits).max(dim=1)
    actual = (str(example.relation) for example in rows.examples)
    predicted = (relations[label] for label in labels.tolist())
    return metrics.evaluate(zip(actual, predicted, scores.tolist(), strict=True))
