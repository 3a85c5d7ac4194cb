"""The model that users teach, ask, save and load."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from ...corpora import Example, as_examples
from ..encoders.loading import DEFAULT_ENCODER, load_encoder
from ..encoders.rows import Rows
from ..encoders.tokenization import Sentence
from ..errors import SettingError
from ..hardware import pick_device
from ..network.actions import parse_actions
from ..strategies.learner import Learner, observation_of
from ..strategies.recipe import RecipeLike, get_recipe
from ..strategies.state import LearnerState
from . import metrics
from .calibration import Calibration
from .folder import Version
from .metrics import Evaluation
from .model import Model
from .serialization import pack, pack_learner, unpack, unpack_learner
from .update import Proposer, Update, UpdateRefused, dry_run


class RelationExtractor(Model):
    """A relation classifier that goes on learning, without its old data.

    Rows are dicts with `text`, `head`, `tail` and, to learn from, `relation`; or `Example`s, a
    pandas frame, a Hugging Face dataset or a file's path. Nothing is written until `save`.

    :param encoder: A hub name or a folder.
    :param recipe: A name such as "fast", a `Recipe`, or a dict of settings.
    :param trainable_layers: Overrides the recipe's.
    :param seed: With the number of batches so far, it seeds each one's training.
    :param device: "auto", "cpu", "cuda" or "cuda:N".
    """

    METHOD = "dcren"

    def __init__(
        self,
        encoder: str | Path = DEFAULT_ENCODER,
        recipe: RecipeLike = "fast",
        *,
        trainable_layers: int | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        recipe, place = get_recipe(recipe, trainable_layers=trainable_layers), pick_device(device)
        learner = Learner.of(load_encoder(encoder), recipe, place)
        self._adopt(learner, learner.start(), seed)

    def _adopt(self, learner: Learner, state: LearnerState, seed: int) -> Self:
        self.learner, self.state, self.seed = learner, state, seed
        super().__init__()
        return self

    @classmethod
    def from_state(
        cls,
        learner: Learner,
        state: LearnerState,
        seed: int,
        learned: Sequence[Example] = (),
        held_out: Sequence[Rows] = (),
    ) -> Self:
        """The model of a pass over a stream, calibrated on rows that it has not `learned`."""
        model = cls.__new__(cls)._adopt(learner, state, seed)
        _, model._ledger = model._ledger.admit(learned)
        if held_out:
            logits = torch.cat([state.network.scores(rows.inputs) for rows in held_out])
            labels = torch.cat([rows.labels(state.relations) for rows in held_out])
            model.calibration = Calibration().updated(logits, labels)
        return model

    @property
    def relations(self) -> tuple[str, ...]:
        return self.state.relations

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
        :param propose: Gives actions that replace those if they do as well in a dry run.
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

        learner, before, calibration = self.learner, self.state, self.calibration
        rows = learner.featurizer.read(fresh, progress)
        proposed = held_out = None
        if propose and before.network.funnel.trained:
            observation = observation_of(learner.similarities(before, rows.groups(), rows.inputs))
            funnel = before.network.funnel
            proposed = funnel.effective(propose([observation], funnel.masks()))
        candidates = [proposed, chosen] if proposed else [chosen]
        if tried := dry_run(learner, before, rows, candidates, self.seed):
            chosen = tried.actions
            calibration = calibration.updated(tried.logits, tried.held.labels(tried.relations))
            held_out = _evaluation(tried.held, calibration, tried.logits, tried.relations)
        after = learner.learn(before, learner.prepare(before, rows), chosen, self.seed)

        counts = dict(Counter(str(example.relation) for example in fresh))
        update = Update(counts, len(given) - len(fresh), held_out, after.actions, proposed)
        if checked is not None and len(after.relations) > 1:
            update = self._compared(update, checked, after, calibration)
        if max_drop is not None and update.drop is not None and update.drop > max_drop:
            raise UpdateRefused(update, max_drop)
        self.state, self.calibration, self._ledger = after, calibration, ledger
        return update

    def _tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.learner.featurizer.tokenize(examples)

    def _logits(self, sentences: Sequence[Sentence]) -> Tensor:
        return self.state.network.scores(self.learner.featurizer.encode(sentences))

    def _keep(self, labels: Sequence[int]) -> None:
        self.state = self.learner.keep(self.state, labels)

    def _pack(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        (settings, fixed), (state, learned) = (
            pack_learner(self.learner),
            pack(self.learner, self.state),
        )
        return {**settings, "seed": self.seed, **state}, fixed | learned

    @classmethod
    def _unpack(cls, saved: Version, device: torch.device, encoder: str | Path | None) -> Self:
        description = saved.description
        learner = unpack_learner(description, saved.tensors, device, encoder)
        state = unpack(learner, description, saved.tensors)
        return cls.from_state(learner, state, description["seed"])

    def _check_rows(self, check: Any, max_drop: float | None) -> Rows | None:
        examples = [] if check is None else list(as_examples(check))
        if max_drop is not None:
            if not max_drop >= 0:
                raise SettingError(f"max_drop must be 0 or more, not {max_drop}.")
            if len(self.relations) < 2 or not any(self.knows(e.relation) for e in examples):
                raise SettingError(
                    "max_drop needs a model that already predicts, and check rows of its relations."
                )
        return self.learner.featurizer.read(examples) if examples else None

    def _compared(
        self, update: Update, checked: Rows, after: LearnerState, calibration: Calibration
    ) -> Update:
        update = replace(update, after=evaluation_of(checked, after, calibration))
        # Rows of new relations were all wrong before, and their gain would hide a drop.
        known = checked.take([i for i, e in enumerate(checked.examples) if self.knows(e.relation)])
        if len(self.relations) < 2 or not len(known):
            return update
        before = evaluation_of(known, self.state, self.calibration)
        drop = before.accuracy - evaluation_of(known, after, calibration).accuracy
        return replace(update, before=before, drop=drop)


def evaluation_of(rows: Rows, state: LearnerState, calibration: Calibration) -> Evaluation:
    """`evaluate` for rows that are already encoded."""
    return _evaluation(rows, calibration, state.network.scores(rows.inputs), state.relations)


def _evaluation(
    rows: Rows, calibration: Calibration, logits: Tensor, relations: Sequence[str]
) -> Evaluation:
    scores, labels = calibration.probabilities(logits).max(dim=1)
    actual = (str(example.relation) for example in rows.examples)
    predicted = (relations[int(label)] for label in labels.tolist())
    return metrics.evaluate(zip(actual, predicted, scores.tolist(), strict=True))
