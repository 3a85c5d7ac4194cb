"""Learning one task after another. The environment and RelationExtractor share this."""

import random
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..corpora import DataError, Example, is_negative
from .actions import Actions, parse_actions
from .augmentation import augmented
from .cache import FeatureCache
from .encoder import Encoder
from .exemplars import Exemplars, typical
from .featurizer import Featurizer
from .knowledge import Knowledge
from .network import TaskNetwork
from .prototypes import Prototypes, fit_prototypes, small_relations
from .recipe import Recipe
from .replay import Replay, head_starts
from .replay_training import train_with_replay
from .rows import Rows
from .seeds import derive_seed
from .sentence_training import train_on_rows
from .statistics import Statistics
from .subspace import Subspace, fit_subspace

MAX_RELATIONS = 2000
QUANTILES = 8


@dataclass(frozen=True)
class Practice:
    """What the funnel trains on: the relations in `labels`, replayed, and the `new_rows`."""

    subspace: Subspace
    means: Tensor
    head_starts: Tensor
    replay: Replay
    labels: Tensor
    new_rows: dict[int, Tensor]


@dataclass(frozen=True)
class Lesson:
    """All that can be worked out for a task before the actions are known.

    `practice` is None where only small relations are added, which trains nothing.
    """

    relations: tuple[str, ...]
    rows: Rows
    statistics: Statistics | None = None
    prototypes: Prototypes | None = None
    practice: Practice | None = None


def observation_of(similarities: np.ndarray) -> np.ndarray:
    """Eq. 3's similarities as 8 quantiles: for 8 relations, themselves, sorted."""
    if not len(similarities):
        return np.zeros(QUANTILES, np.float32)
    return np.quantile(similarities, np.linspace(0, 1, QUANTILES)).clip(-1, 1).astype(np.float32)


def check_relation_count(relations: Sized) -> None:
    if len(relations) > MAX_RELATIONS:
        raise DataError(f"That makes {len(relations):,} relations; the limit is {MAX_RELATIONS:,}.")


class Learner:
    """Turns what is known, and a task's rows, into what is known next. It keeps no state."""

    def __init__(
        self, encoder: Encoder, recipe: Recipe, device: torch.device, cache: FeatureCache | None
    ) -> None:
        self.encoder, self.recipe, self.device = encoder, recipe, device
        self.featurizer = Featurizer(encoder, recipe, device, cache)

    def start(self) -> Knowledge:
        """The pretrained encoder, and no relations."""
        statistical = self.recipe.memory == "statistics"
        memory = Statistics.empty(self.featurizer.width) if statistical else Exemplars()
        return Knowledge((), TaskNetwork.untrained(self.featurizer), memory)

    def read(
        self, examples: Sequence[Example], progress: Callable[[int], object] = lambda rows: None
    ) -> Rows:
        return Rows(tuple(examples), self.featurizer.read(examples, progress))

    def remembered(self, memory: Exemplars) -> Rows:
        if memory.inputs is None:
            return self.read(memory.examples)
        return Rows(memory.examples, memory.inputs)

    def without_cache(self) -> "Learner":
        """A learner that writes nothing to disk."""
        return Learner(self.encoder, self.recipe, self.device, cache=None)

    def similarities(self, knowledge: Knowledge, rows: Rows) -> np.ndarray:
        """Eq. 1 to 3: each coming relation's mean cosine to the known ones, (relations,)."""
        network, memory = knowledge.network, knowledge.memory

        def prototypes(rows: Rows) -> Tensor:
            embedded = network.embed(rows.inputs)
            return torch.stack([embedded[group].mean(dim=0) for group in rows.groups().values()])

        if isinstance(memory, Exemplars):
            known = prototypes(self.remembered(memory))
        else:  # the centroids are this memory's typical samples
            embedded = network.embed(torch.cat([each.centroids for each in memory.summaries]))
            groups = embedded.split([len(each.sizes) for each in memory.summaries])
            known = torch.stack(
                [s.shares @ g for s, g in zip(memory.summaries, groups, strict=True)]
            )
        cosines = functional.normalize(prototypes(rows)) @ functional.normalize(known).T
        return cosines.mean(dim=1).numpy()

    def lesson(self, knowledge: Knowledge, rows: Rows) -> Lesson:
        """Prepare a task. The result depends on the earlier tasks' rows, but on no action."""
        groups = rows.groups()
        relations = tuple(dict.fromkeys([*knowledge.relations, *groups]))
        check_relation_count(relations)
        if isinstance(knowledge.memory, Exemplars):
            return Lesson(relations, rows)

        assert isinstance(rows.inputs, Tensor)
        features = {relations.index(name): rows.inputs[group] for name, group in groups.items()}
        statistics = knowledge.memory.extended(features, self.recipe)
        small = small_relations(statistics.rows)
        trained = [label for label in features if not small[label]]
        if not trained:  # then no relation may count on training that it has not had
            small[: len(knowledge.relations)] = knowledge.small
        lesson = Lesson(relations, rows, statistics, fit_prototypes(statistics, small, self.device))
        if not trained:
            return lesson
        previous = knowledge.network.subspace
        subspace = fit_subspace(statistics, self.recipe.subspace, previous, self.device)
        practice = Practice(
            subspace,
            subspace.project(statistics.means),
            head_starts(statistics, torch.tensor(list(map(is_negative, relations)))).to(
                self.device
            ),
            Replay.of(statistics, subspace),
            (~small).nonzero()[:, 0].to(self.device),
            {label: subspace.project(features[label]) for label in trained},
        )
        return replace(lesson, practice=practice)

    def learn(
        self, knowledge: Knowledge, lesson: Lesson, actions: Actions | None, seed: int
    ) -> Knowledge:
        """Build the next network with `actions`, or the recipe's, and train it."""
        previous, count, tasks = knowledge.network, len(lesson.relations), knowledge.tasks + 1
        if lesson.statistics is not None and lesson.practice is None:
            classifier = previous.classifier.extended(count)
            network = replace(previous, classifier=classifier, prototypes=lesson.prototypes)
            return Knowledge(lesson.relations, network, lesson.statistics, tasks)

        generator = torch.Generator(self.device).manual_seed(derive_seed(seed, tasks))
        actions = previous.funnel.effective(actions or parse_actions(self.recipe.actions))
        network = previous.built(actions, count, generator)
        if lesson.statistics is not None and (practice := lesson.practice):
            network = replace(network, subspace=practice.subspace, prototypes=lesson.prototypes)
            network.classifier.means = practice.means
            network.classifier.head_starts = practice.head_starts
            replayed = (practice.replay, practice.labels, practice.new_rows)
            loss = train_with_replay(network, *replayed, self.recipe, generator)
            memory = lesson.statistics
        else:
            assert isinstance(knowledge.memory, Exemplars)
            memory, loss = self._train_on_sentences(network, knowledge.memory, lesson, generator)
        network.funnel.remember()
        taken = actions if previous.funnel.trained else None
        return Knowledge(lesson.relations, network, memory, tasks, loss, taken)

    def keep(self, knowledge: Knowledge, kept: Sequence[int]) -> Knowledge:
        """Drop other relations' classifier rows and memory. Shared weights keep their traces."""
        relations = tuple(knowledge.relations[label] for label in kept)
        network = replace(knowledge.network, classifier=knowledge.network.classifier.kept(kept))
        if isinstance(memory := knowledge.memory, Exemplars):
            memory = Exemplars(tuple(e for e in memory.examples if e.relation in relations))
        else:
            memory = memory.kept(kept)
            prototypes = fit_prototypes(memory, knowledge.small[list(kept)], self.device)
            network = replace(network, prototypes=prototypes)
        return replace(knowledge, relations=relations, network=network, memory=memory)

    def _train_on_sentences(
        self, network: TaskNetwork, memory: Exemplars, lesson: Lesson, generator: torch.Generator
    ) -> tuple[Exemplars, float]:
        """Eq. 8, then the choice of this task's typical sentences, then Eq. 9."""
        recipe, rows = self.recipe, lesson.rows

        def train(rows: Rows, epochs: int) -> float:
            labels = rows.labels(lesson.relations)
            return train_on_rows(network, rows.inputs, labels, epochs, recipe, generator)

        loss = train(rows, recipe.epochs)
        old, returning = self.remembered(memory), rows.groups()
        earlier = list(enumerate(old.examples))
        candidates = rows + old.take([i for i, e in earlier if e.relation in returning])
        embedded = network.embed(candidates.inputs)
        groups = candidates.groups().values()
        chosen = [group[i] for group in groups for i in typical(embedded[group], recipe.exemplars)]
        replayed = old.take([i for i, e in earlier if e.relation not in returning])
        replayed += candidates.take(chosen)
        memory = Exemplars.of(replayed)
        if recipe.augment:
            extra = augmented(replayed.examples, random.Random(generator.initial_seed()))
            replayed += Rows(tuple(extra), self.featurizer.encode(self.featurizer.tokenize(extra)))
        train(replayed, recipe.replay_epochs)
        return memory, loss
