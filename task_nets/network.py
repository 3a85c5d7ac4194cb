"""The task network (section 4.3): encoder layers that train, the funnel and the classifier."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from .actions import BLOCKS, Action, Actions
from .classifier import Classifier
from .featurizer import Featurizer, Inputs
from .funnel import Funnel
from .hardware import autocast, send, side_by_side
from .prototypes import Prototypes
from .recipe import Recipe
from .stack import Stack, length_batches
from .subspace import Projection, Subspace
from .teacher import Teacher
from .training import Rates

SCORING_ROWS = 1024


@dataclass(frozen=True)
class TaskNetwork:
    """One task's network. Once trained it never changes: `built` makes the next one.

    A recipe that trains encoder layers has a `stack`. One that keeps statistics has a `subspace`
    in front of the funnel, a `teacher` beside it, and `prototypes` while any relation has few rows.
    """

    stack: Stack | None
    funnel: Funnel
    classifier: Classifier
    subspace: Subspace | None = None
    prototypes: Prototypes | None = None
    teacher: Teacher | None = None

    @classmethod
    def untrained(cls, featurizer: Featurizer) -> "TaskNetwork":
        recipe = featurizer.recipe
        size = recipe.subspace if recipe.memory == "statistics" else 0
        classifier = Classifier(*map(torch.zeros, [(0, recipe.widths[-1]), (0,), (0,)]))
        funnel = Funnel(size or featurizer.width, recipe.widths, recipe.max_depth, recipe.normalize)
        stack, device = featurizer.trainable_stack(), featurizer.device
        return cls(stack, funnel.to(device), classifier.to(device))

    @property
    def device(self) -> torch.device:
        return self.classifier.weight.device

    @property
    def _trains_stack(self) -> bool:
        """Whether the layers train with the funnel. Tuned ones train before it, on their own."""
        return self.stack is not None and self.stack.centre is None

    def built(
        self, actions: Actions | None, relations: int, generator: torch.Generator
    ) -> "TaskNetwork":
        """The next task's network, ready to train. The first has nothing to decide."""
        if actions is None or not self.funnel.trained:
            actions = (Action.RESET,) * len(BLOCKS)
        return replace(
            self,
            stack=copy.deepcopy(self.stack) if self._trains_stack else self.stack,
            funnel=self.funnel.built(actions, generator),
            classifier=self.classifier.extended(relations),
        )

    def rates(self, recipe: Recipe) -> Rates:
        layers = self.stack.parameters() if self.stack and self._trains_stack else ()
        body = chain(self.funnel.parameters(), layers)
        head = self.classifier.parameters()
        return [(list(head), recipe.classifier_learning_rate), (list(body), recipe.learning_rate)]

    def arithmetic(self, rows: int, tokens: int = 0) -> int:
        """Multiply-adds in the linear layers, forward and backward, to train on so much."""
        each, below_trains = self.funnel.arithmetic(below_trains=tokens > 0)
        each += self.classifier.weight.numel() * (2 + below_trains)
        layers = self.stack.layers.parameters() if self.stack else ()
        return rows * each + 3 * tokens * sum(p.numel() for p in layers if p.dim() == 2)

    def funnel_input(
        self, inputs: Inputs | Projection, generator: torch.Generator | None = None
    ) -> Tensor:
        """(rows, size). Sentences are best given longest first. Dropout needs a generator."""
        if isinstance(inputs, Projection):
            return inputs.coordinates
        features = self._features(inputs, generator)
        return self.subspace.project(features) if self.subspace else features

    def logits(self, funnel_input: Tensor) -> Tensor:
        """The funnel's and classifier's alone, (rows, size) -> (rows, relations)."""
        return self.classifier(self.funnel(funnel_input))

    def features(self, inputs: Inputs) -> Tensor:
        """What the statistics describe, (rows, width), in 16 bits on the host."""
        if isinstance(inputs, Tensor):
            return inputs
        return self._in_batches(inputs, lambda batch: [self._features(batch).half()])[0].cpu()

    def projects_like(self, other: "TaskNetwork") -> bool:
        parts = ("stack", "subspace", "prototypes", "teacher")
        return all(getattr(self, part) is getattr(other, part) for part in parts)

    def projection(self, inputs: Inputs) -> Projection:
        """All that a network which keeps statistics makes of rows before its funnel."""
        return Projection(*self._in_batches(inputs, lambda batch: self._projected(batch).parts()))

    def scores(self, inputs: Inputs | Projection) -> Tensor:
        """Each relation's logit, (rows, relations), on the host."""
        if not len(inputs):
            return torch.empty(0, len(self.classifier.bias))
        return self._in_batches(inputs, lambda batch: [self._scores(batch)])[0].cpu()

    def embed(self, inputs: Inputs | Projection) -> Tensor:
        """T(x) of Eq. 1 and 2: the bottom block's output, (rows, width), on the host."""

        def embedded(batch: Inputs | Projection) -> list[Tensor]:
            if self.funnel.trained or isinstance(batch, Projection):
                return [self.funnel(self.funnel_input(batch)).float()]
            return [self._features(batch)]

        return self._in_batches(inputs, embedded)[0].cpu()

    def _features(self, inputs: Inputs, generator: torch.Generator | None = None) -> Tensor:
        if isinstance(inputs, Tensor):
            return send(inputs, self.device).float()
        assert self.stack is not None
        trained = self.stack(inputs, generator).flatten(1)
        frozen = [sentence.features for sentence in inputs if sentence.features is not None]
        if not frozen:
            return trained
        with torch.autocast(self.device.type, enabled=False):
            return torch.cat([send(torch.stack(frozen), self.device).float(), trained], dim=1)

    def _projected(self, batch: Inputs) -> Projection:
        features = self._features(batch)
        absent = features.new_empty(len(features), 0)  # a view would keep the features alive
        coordinates = self.subspace.project(features).float() if self.subspace else absent
        with torch.autocast(self.device.type, enabled=False):
            teacher = self.teacher.logits(coordinates) if self.teacher else absent
            prototypes = self.prototypes.logits(features) if self.prototypes else absent
        return Projection(coordinates, teacher, prototypes)

    def _scores(self, batch: Inputs | Projection) -> Tensor:
        if not isinstance(batch, Projection):
            if self.subspace is None and self.prototypes is None:
                return self.logits(self.funnel_input(batch))
            batch = self._projected(batch)
        if self.prototypes and self.prototypes.small.all():
            return batch.prototypes
        assert self.teacher is not None
        scores = self.logits(batch.coordinates)
        scores[:, : batch.teacher.shape[1]].lerp_(batch.teacher, self.teacher.share)
        scores += self.classifier.head_starts
        return self.prototypes.merged(batch.prototypes, scores) if self.prototypes else scores

    def _in_batches(
        self, inputs: Inputs | Projection, compute: Callable[[Any], Sequence[Tensor]]
    ) -> list[Tensor]:
        """Each of `compute`'s results, for all the rows in their order."""
        if isinstance(inputs, list):
            numbers = list(length_batches(inputs, self.device))
            batches = [[inputs[index] for index in batch] for batch in numbers]
            order = send(torch.tensor(list(chain(*numbers))).argsort(), self.device)
        else:
            starts, order = range(0, len(inputs), SCORING_ROWS), slice(None)
            batches = [inputs[start : start + SCORING_ROWS] for start in starts]

        def run(batch: Any) -> Sequence[Tensor]:
            with autocast(self.device):
                return compute(batch)

        results = side_by_side(run, batches, self.device)
        return [torch.cat(parts)[order] for parts in zip(*results, strict=True)]
