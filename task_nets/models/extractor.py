"""The model that users teach, ask, save and load."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from ...corpora import Example, as_examples, is_negative
from ..encoders.loading import DEFAULT_ENCODER, load_encoder
from ..encoders.rows import Rows
from ..encoders.tokenization import Sentence
from ..errors import SettingError
from ..hardware import pick_device
from ..network.actions import parse_actions
from ..strategies.learner import Learner, observation_of
from ..strategies.recipe import RECIPES, RecipeLike, get_recipe
from ..strategies.state import LearnerState
from .books.books import Batch, Books
from .books.entity_types import EntityTypes
from .books.ledger import Ledger
from .books.schema import Schema
from .dry_run import Proposer, dry_run, joined, scored_by
from .folder import Version
from .model import Model
from .scores import metrics
from .scores.calibration import Scored
from .scores.metrics import Evaluation
from .scores.scoring import Scoring
from .serialization import pack, pack_learner, unpack, unpack_learner
from .update import Update, UpdateRefused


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
        self.learner, self.state, self.seed, self.device = learner, state, seed, learner.device
        super().__init__()
        return self

    @classmethod
    def from_state(
        cls,
        learner: Learner,
        state: LearnerState,
        seed: int,
        learned: Sequence[Example] = (),
        held_out: tuple[LearnerState, Sequence[Rows]] | None = None,
        negative: str | None = None,
    ) -> Self:
        """The model of a pass over a stream, whose `negative` class may have another name.

        It is calibrated on `held_out`: a state, this one or one like it, and rows that it lacks.
        """
        model = cls.__new__(cls)._adopt(learner, state, seed)
        rows = Counter(str(example.relation) for example in learned)
        names = {c: negative if negative and is_negative(c) else c for c in state.relations}
        books = Books(
            Schema(names, negative),
            Ledger().updated(learned, ()),
            EntityTypes().updated(learned),
            {name: max(1, rows[name]) for name in names},
        )
        if learned:
            books = books.noting(
                action="train", rows=len(learned), new=[*names.values()], corrections=0
            )
        model.scoring = Scoring(books)
        if held_out and (parts := [rows for rows in held_out[1] if len(rows)]):
            scored = joined([scored_by(held_out[0], rows.inputs) for rows in parts])
            examples = [example for rows in parts for example in rows.examples]
            model.scoring = model.scoring.calibrated(examples, scored)
        return model

    def learn(
        self,
        examples: Any,
        actions: str | Iterable[Any] | None = None,
        *,
        negative: str | None = None,
        propose: Proposer | None = None,
        check: Any = None,
        max_drop: float | None = None,
        progress: Callable[[int], object] = lambda rows: None,
    ) -> Update:
        """Learn new relations, or more rows of known ones. On any error, nothing is learned.

        A pair's label replaces any that an earlier batch gave it.

        :param actions: Three, such as "reload,fuse,add", for a recipe that has a funnel.
        :param negative: The label that means no relation, if it is none of the usual ones.
        :param propose: Gives actions that replace those if they do as well in a dry run.
        :param check: Labelled rows to score before and after.
        :param max_drop: Raise `UpdateRefused` if the check rows of relations already known lose
            more points of micro-F1 than this.
        :param progress: Called with the number of rows encoded since its last call.
        """
        chosen = None if actions is None else parse_actions(actions)
        if (chosen or propose) and not self.learner.recipe.has_funnel:
            names = ", ".join(name for name, recipe in RECIPES.items() if recipe.has_funnel)
            raise SettingError(
                f"The recipe {self.learner.recipe.name} has no funnel for actions or an agent to "
                f"build. These have one: {names}."
            )
        batch, update = self._admitted(examples, negative)
        checked = self._check_rows(check, max_drop)
        if not batch.fresh:
            return update

        learner, before = self.learner, self._unlearned(batch)
        rows, proposed = learner.featurizer.read(batch.fresh, progress), None
        if propose and before.network.funnel.trained:
            observation = observation_of(learner.similarities(before, rows.groups(), rows.inputs))
            funnel = before.network.funnel
            proposed = funnel.effective(propose([observation], funnel.masks()))
        run = dry_run(
            learner, before, rows, [proposed, chosen] if proposed else [chosen], self.seed
        )
        after, update = run.state, replace(update, actions=run.state.actions, proposed=proposed)
        scoring, update = self._calibrated(
            batch, update, after.relations, run.held.examples, run.scored
        )
        if checked is not None and len(scoring.books.schema.relations) > 1:
            update = self._compared(update, checked, after, scoring)
        if max_drop is not None and update.drop is not None and update.drop > max_drop:
            raise UpdateRefused(update, max_drop)
        self.state, self.scoring = after, scoring
        return update

    def _unlearned(self, batch: Batch) -> LearnerState:
        """The state without the rows that the batch corrects."""
        learner, state = self.learner, self.state
        if batch.emptied:
            kept = [i for i, name in enumerate(state.relations) if name not in batch.emptied]
            state = learner.keep(state, kept) if kept else learner.start()
        wrong = [each for each in batch.wrong if each.relation not in batch.emptied]
        return learner.unlearn(state, learner.featurizer.read(wrong)) if wrong else state

    def _tokenize(self, examples: Sequence[Example]) -> list[Sentence]:
        return self.learner.featurizer.tokenize(examples)

    def _scored(self, sentences: Sequence[Sentence]) -> Scored:
        first = self.state.network.first_stage
        return scored_by(self.state, self.learner.featurizer.encode(sentences, first))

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
        return cls.__new__(cls)._adopt(learner, state, description["seed"])

    def _check_rows(self, check: Any, max_drop: float | None) -> Rows | None:
        examples = [] if check is None else list(as_examples(check))
        if max_drop is not None:
            if not max_drop >= 0:
                raise SettingError(f"max_drop must be 0 or more, not {max_drop}.")
            labels = self.scoring.books.schema.labels()
            known = (name for name in {e.relation for e in examples} if self.knows(name))
            if len(self.relations) < 2 or all(map(labels.is_negative, known)):
                raise SettingError(
                    "max_drop needs a model that already predicts, and check rows of its relations."
                )
        return self.learner.featurizer.read(examples) if examples else None

    def _compared(
        self, update: Update, checked: Rows, after: LearnerState, scoring: Scoring
    ) -> Update:
        update = replace(update, after=evaluation_of(checked, after, scoring))
        # Rows of new relations were all wrong before, and their gain would hide a drop.
        names = {name for name in checked.groups() if self.knows(name)}
        known = checked.take([i for i, e in enumerate(checked.examples) if e.relation in names])
        if len(self.relations) < 2 or not len(known):
            return update
        before = evaluation_of(known, self.state, self.scoring)
        drop = before.micro_f1 - evaluation_of(known, after, scoring).micro_f1
        return replace(update, before=before, drop=drop)


def evaluation_of(rows: Rows, state: LearnerState, scoring: Scoring) -> Evaluation:
    """`evaluate` for rows that are already encoded."""
    labels = scoring.books.schema.labels()
    shares = scoring.probabilities(rows.examples, scored_by(state, rows.inputs))
    truths = [labels.name(str(example.relation)) for example in rows.examples]
    return metrics.evaluate(scoring.outcomes(truths, shares), labels.is_negative)
