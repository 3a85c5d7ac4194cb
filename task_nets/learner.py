"""Learning one task after another. The environment and RelationExtractor share this."""

import random
from collections.abc import Callable, Sequence, Sized
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..corpora import DataError, Example
from .actions import Actions, parse_actions
from .augmentation import augmented
from .cache import FeatureCache
from .encoder import Encoder
from .exemplars import Exemplars, typical
from .featurizer import Featurizer, Inputs, relation_groups
from .hardware import Precision
from .knowledge import Knowledge
from .lessons import Lesson, SentenceLesson, StatisticalLesson, statistical_lesson
from .network import TaskNetwork
from .prototypes import fit_prototypes
from .recipe import Recipe
from .replay_training import train_on_drill
from .rows import Rows
from .seeds import derive_seed
from .sentence_training import train_on_rows
from .statistics import Statistics
from .subspace import Projection
from .training import Effort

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


class Learner:
    """Turns what is known, and a task's rows, into what is known next. It keeps no state."""

    def __init__(
        self,
        encoder: Encoder,
        recipe: Recipe,
        device: torch.device,
        cache: FeatureCache | None,
        precision: Precision | None = None,
    ) -> None:
        self.encoder, self.recipe, self.device = encoder, recipe, device
        self.featurizer = Featurizer(encoder, recipe, device, cache, precision=precision)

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
        return Learner(self.encoder, self.recipe, self.device, None, self.featurizer.precision)

    def prototypes(self, knowledge: Knowledge) -> Tensor:
        """Eq. 2: each known relation's mean output over its typical samples, (relations, width)."""
        network, memory = knowledge.network, knowledge.memory
        if isinstance(memory, Exemplars):
            rows = self.remembered(memory)
            embedded, groups = network.embed(rows.inputs), rows.groups()
            return torch.stack([embedded[groups[name]].mean(dim=0) for name in knowledge.relations])
        embedded = network.embed(torch.cat([each.centroids for each in memory.summaries]))
        groups = embedded.split([len(each.sizes) for each in memory.summaries])
        return torch.stack([s.shares @ g for s, g in zip(memory.summaries, groups, strict=True)])

    def similarities(
        self, knowledge: Knowledge, examples: Sequence[Example], inputs: Inputs | Projection
    ) -> np.ndarray:
        """Eq. 1 to 3: each coming relation's mean cosine to the known ones, (relations,)."""
        embedded, groups = knowledge.network.embed(inputs), relation_groups(examples).values()
        coming = torch.stack([embedded[group].mean(dim=0) for group in groups])
        cosines = functional.normalize(coming) @ functional.normalize(self.prototypes(knowledge)).T
        return cosines.mean(dim=1).numpy()

    def lesson(self, knowledge: Knowledge, rows: Rows) -> Lesson:
        """Prepare a task. The result depends on the earlier tasks' rows, but on no action."""
        relations = tuple(dict.fromkeys([*knowledge.relations, *rows.groups()]))
        check_relation_count(relations)
        if isinstance(knowledge.memory, Exemplars):
            return SentenceLesson(relations, rows)
        return statistical_lesson(self.featurizer, knowledge, rows, relations)

    def learn(
        self, knowledge: Knowledge, lesson: Lesson, actions: Actions | None, seed: int
    ) -> Knowledge:
        """Build the next network with `actions`, or the recipe's, and train it."""
        previous, count, tasks = knowledge.network, len(lesson.relations), knowledge.tasks + 1
        anchors = lesson.anchors if isinstance(lesson, StatisticalLesson) else ()
        if isinstance(lesson, StatisticalLesson) and lesson.practice is None:
            classifier = previous.classifier.extended(count)
            network = replace(previous, classifier=classifier, prototypes=lesson.prototypes)
            return Knowledge(lesson.relations, network, lesson.statistics, tasks, anchors=anchors)

        generator = torch.Generator(self.device).manual_seed(derive_seed(seed, tasks))
        actions = previous.funnel.effective(actions or parse_actions(self.recipe.actions))
        network = previous.built(actions, count, generator)
        if isinstance(lesson, StatisticalLesson):
            practice, memory = lesson.practice, lesson.statistics
            assert practice is not None
            network = replace(
                network,
                stack=practice.stack,
                subspace=practice.subspace,
                prototypes=lesson.prototypes,
                teacher=practice.teacher,
            )
            network.classifier.head_starts = practice.head_starts
            effort = train_on_drill(network, practice.drill, self.recipe, generator)
        else:
            assert isinstance(knowledge.memory, Exemplars)
            memory, effort = self._train_on_sentences(network, knowledge.memory, lesson, generator)
        network.funnel.remember()
        taken = actions if previous.funnel.trained else None
        return Knowledge(
            lesson.relations, network, memory, tasks, effort.loss, taken, effort.arithmetic, anchors
        )

    def keep(self, knowledge: Knowledge, kept: Sequence[int]) -> Knowledge:
        """Drop other relations' classifier rows and memory. Shared weights keep their traces."""
        relations = tuple(knowledge.relations[label] for label in kept)
        network = replace(knowledge.network, classifier=knowledge.network.classifier.kept(kept))
        if isinstance(memory := knowledge.memory, Exemplars):
            memory = Exemplars(tuple(e for e in memory.examples if e.relation in relations))
        else:
            memory = memory.kept(kept)
            prototypes = fit_prototypes(memory, knowledge.small[list(kept)], self.device)
            teacher = network.teacher and network.teacher.kept(kept)
            network = replace(network, prototypes=prototypes, teacher=teacher)
        anchors = tuple(each for each in knowledge.anchors if each.relation in relations)
        return replace(
            knowledge, relations=relations, network=network, memory=memory, anchors=anchors
        )

    def _train_on_sentences(
        self,
        network: TaskNetwork,
        memory: Exemplars,
        lesson: SentenceLesson,
        generator: torch.Generator,
    ) -> tuple[Exemplars, Effort]:
        """Eq. 8, then the choice of this task's typical sentences, then Eq. 9."""
        recipe, rows = self.recipe, lesson.rows

        def train(rows: Rows, epochs: int) -> Effort:
            labels = rows.labels(lesson.relations)
            return train_on_rows(network, rows.inputs, labels, epochs, recipe, generator)

        loss, arithmetic = train(rows, recipe.epochs)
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
        return memory, Effort(loss, arithmetic + train(replayed, recipe.replay_epochs).arithmetic)
