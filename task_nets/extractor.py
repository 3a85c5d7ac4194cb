"""The model that users teach, ask, save and load."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from ..corpora import Example, as_examples
from . import metrics
from .actions import parse_actions
from .calibration import Calibration
from .encoder import DEFAULT_ENCODER, load_encoder, load_same_encoder
from .errors import SettingError
from .hardware import pick_device
from .knowledge import Knowledge
from .learner import Learner, observation_of
from .metrics import Evaluation
from .model import Model
from .model_folder import Version
from .recipe import Recipe, get_recipe
from .rows import Rows
from .serialization import pack, unpack
from .tokenization import Sentence
from .update import Proposer, Update, UpdateRefused, run_trial


class RelationExtractor(Model):
    """A relation classifier that goes on learning, without its old data.

    Rows are dicts with `text`, `head`, `tail` and, to learn from, `relation`; or `Example`s, a
    pandas frame, a Hugging Face dataset or a file's path. Nothing is written until `save`.

    :param encoder: A hub name or a folder.
    :param recipe: "fast", "tuned", "paper" or a `Recipe`.
    :param trainable_layers: Overrides the recipe's.
    :param seed: With the number of batches so far, it seeds each one's training.
    :param device: "auto", "cpu", "cuda" or "cuda:N".
    """

    METHOD = "dcren"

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
        super().__init__()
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
            model.calibration = Calibration().updated(logits, labels)
        return model

    @property
    def relations(self) -> tuple[str, ...]:
        return self.knowledge.relations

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
        given = self._to_learn(examples)
        checked = self._check_rows(check, max_drop)
        fresh, ledger = self._ledger.admit(given)
        if not fresh:
            return Update(skipped=len(given))

        learner, before, calibration = self.learner, self.knowledge, self.calibration
        rows = learner.read(fresh, progress)
        proposed = held_out = None
        if propose and before.network.funnel.trained:
            observation = observation_of(learner.similarities(before, rows.examples, rows.inputs))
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
        self.knowledge, self.calibration, self._ledger = after, calibration, ledger
        return update

    def _tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.learner.featurizer.tokenize(examples)

    def _logits(self, sentences: Sequence[Sentence]) -> Tensor:
        return self.knowledge.network.scores(self.learner.featurizer.encode(sentences))

    def _keep(self, labels: Sequence[int]) -> None:
        self.knowledge = self.learner.keep(self.knowledge, labels)

    def _pack(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        knowledge, tensors = pack(self.knowledge)
        settings = {
            "encoder": self.learner.encoder.identity(),
            "recipe": asdict(self.learner.recipe),
        }
        return {**settings, "seed": self.seed, **knowledge}, tensors

    @classmethod
    def _unpack(cls, saved: Version, device: torch.device, encoder: str | Path | None) -> Self:
        description = saved.description
        found = load_same_encoder(description["encoder"], encoder)
        learner = Learner(found, Recipe(**description["recipe"]), device, cache=None)
        knowledge = unpack(learner, description, saved.tensors)
        return cls.from_knowledge(learner, knowledge, description["seed"])

    def _check_rows(self, check: Any, max_drop: float | None) -> Rows | None:
        examples = [] if check is None else list(as_examples(check))
        if max_drop is not None:
            if not max_drop >= 0:
                raise SettingError(f"max_drop must be 0 or more, not {max_drop}.")
            if len(self.relations) < 2 or not any(self.knows(e.relation) for e in examples):
                raise SettingError(
                    "max_drop needs a model that already predicts, and check rows of its relations."
                )
        return self.learner.read(examples) if examples else None

    def _compared(
        self, update: Update, checked: Rows, after: Knowledge, calibration: Calibration
    ) -> Update:
        update = replace(update, after=evaluation_of(checked, after, calibration))
        # Rows of new relations were all wrong before, and their gain would hide a drop.
        known = checked.take([i for i, e in enumerate(checked.examples) if self.knows(e.relation)])
        if len(self.relations) < 2 or not len(known):
            return update
        before = evaluation_of(known, self.knowledge, self.calibration)
        drop = before.accuracy - evaluation_of(known, after, calibration).accuracy
        return replace(update, before=before, drop=drop)


def evaluation_of(rows: Rows, knowledge: Knowledge, calibration: Calibration) -> Evaluation:
    """`evaluate` for rows that are already encoded."""
    return _evaluation(
        rows, calibration, knowledge.network.scores(rows.inputs), knowledge.relations
    )


def _evaluation(
    rows: Rows, calibration: Calibration, logits: Tensor, relations: Sequence[str]
) -> Evaluation:
    scores, labels = calibration.probabilities(logits).max(dim=1)
    actual = (str(example.relation) for example in rows.examples)
    predicted = (relations[int(label)] for label in labels.tolist())
    return metrics.evaluate(zip(actual, predicted, scores.tolist(), strict=True))
