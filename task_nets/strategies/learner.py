"""Learning one task after another. The environment and RelationExtractor share this."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch.nn import functional

from ...corpora import DataError
from ..encoders.cache import FeatureCache
from ..encoders.featurizer import Featurizer
from ..encoders.loading import Encoder
from ..encoders.rows import Rows
from ..hardware import Precision
from ..network.actions import Actions, parse_actions
from ..seeds import derive_seed
from .recipe import Recipe
from .state import LearnerState
from .strategy import TrainingTask

MAX_RELATIONS = 2000
QUANTILES = 8


def observation_of(similarities: np.ndarray) -> np.ndarray:
    """Eq. 3's similarities as 8 quantiles: for 8 relations, themselves, sorted."""
    if not len(similarities):
        return np.zeros(QUANTILES, np.float32)
    return np.quantile(similarities, np.linspace(0, 1, QUANTILES)).clip(-1, 1).astype(np.float32)


def check_relation_count(relations: Sized) -> None:
    if len(relations) > MAX_RELATIONS:
        raise DataError(f"That makes {len(relations):,} relations; the limit is {MAX_RELATIONS:,}.")


@dataclass(frozen=True)
class PreparedTask:
    """A strategy's `work` on a task's rows. It holds for any state with that very `memory`."""

    relations: tuple[str, ...]
    memory: Any
    work: Any


@dataclass(frozen=True)
class Learner:
    """Turns what is known, and a task's rows, into what is known next. It keeps no state."""

    recipe: Recipe
    featurizer: Featurizer

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        recipe: Recipe,
        device: torch.device,
        cache: FeatureCache | None = None,
        precision: Precision | None = None,
    ) -> Self:
        return cls(recipe, Featurizer(encoder, recipe.encoding, device, cache, precision))

    @property
    def encoder(self) -> Encoder:
        return self.featurizer.encoder

    @property
    def device(self) -> torch.device:
        return self.featurizer.device

    def without_cache(self) -> Self:
        """A learner that writes nothing to disk."""
        return replace(self, featurizer=self.featurizer.without_cache())

    def start(self) -> LearnerState:
        """The pretrained encoder, and no relations."""
        network, memory, _ = self.recipe.strategy.start(self.featurizer, self.recipe.funnel)
        return LearnerState((), network, memory)

    def similarities(
        self, state: LearnerState, groups: Mapping[str, list[int]], inputs: Any
    ) -> np.ndarray:
        """Eq. 1 to 3: each coming relation's mean cosine to the known ones, (relations,)."""
        embedded = state.network.embed(inputs)
        coming = torch.stack([embedded[group].mean(dim=0) for group in groups.values()])
        known = self.recipe.strategy.prototypes(self.featurizer, state)
        return (functional.normalize(coming) @ functional.normalize(known).T).mean(dim=1).numpy()

    def prepare(self, state: LearnerState, rows: Rows, order: Sequence[str] = ()) -> PreparedTask:
        """The work that comes before the actions. It never sees the trained network.

        New relations are numbered in that `order`, or else as they come.
        """
        relations = tuple(dict.fromkeys([*state.relations, *order, *rows.groups()]))
        check_relation_count(relations)
        work = self.recipe.strategy.prepare(self.featurizer, state.memory, rows, relations)
        return PreparedTask(relations, state.memory, work)

    def learn(
        self,
        state: LearnerState,
        prepared: PreparedTask,
        actions: Actions | None,
        seed: int,
        trains_encoder: bool = True,
    ) -> LearnerState:
        """Build the next network with `actions`, or the recipe's, and train it."""
        funnel, relations, tasks = state.network.funnel, prepared.relations, state.tasks + 1
        generator = torch.Generator(self.device).manual_seed(derive_seed(seed, tasks))
        actions = funnel.effective(actions or parse_actions(self.recipe.actions))
        task = TrainingTask(
            state, prepared.work, relations, self.featurizer, generator, actions, trains_encoder
        )
        network, memory, effort = self.recipe.strategy.train(task)
        if built := network.funnel is not funnel:
            network.funnel.remember()
        taken = actions if built and funnel.trained else None
        return LearnerState(relations, network, memory, tasks, effort.loss, taken, effort.macs)

    def topped_up(self, state: LearnerState, rows: Rows) -> LearnerState | None:
        """`state` with a few more rows of its last task, if the strategy can simply add them."""
        learned = self.recipe.strategy.topped_up(self.featurizer, state, rows)
        return learned and replace(state, network=learned.network, memory=learned.memory)

    def unlearn(self, state: LearnerState, rows: Rows) -> LearnerState:
        """A state to learn the corrections of these rows from. Its network is still the old one."""
        return replace(state, memory=self.recipe.strategy.unlearn(state, rows))

    def keep(self, state: LearnerState, labels: Sequence[int]) -> LearnerState:
        """Drop other relations' classifier rows and memory. Shared weights keep their traces."""
        network, memory, _ = self.recipe.strategy.keep(state, labels)
        relations = tuple(state.relations[label] for label in labels)
        return replace(state, relations=relations, network=network, memory=memory)
