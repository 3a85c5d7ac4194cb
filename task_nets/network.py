"""The task network (section 4.3): encoder layers that train, the funnel and the classifier."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import torch
from torch import Tensor

from .actions import BLOCKS, Action, Actions
from .classifier import Classifier
from .featurizer import Featurizer, Inputs
from .funnel import Funnel
from .hardware import autocast, send
from .prototypes import Prototypes
from .recipe import Recipe
from .stack import Stack, length_batches
from .subspace import Subspace
from .training import Rates

# The discriminant's weight beside the funnel's scores. Training gives it half of this, which
# leaves the funnel more mistakes to learn from.
DISCRIMINANT_WEIGHT = 0.1
# Their sum is about twice too sure of itself.
BLEND_TEMPERATURE = 2.0
SCORING_ROWS = 1024


@dataclass(frozen=True)
class TaskNetwork:
    """One task's network. Once trained it never changes: `built` makes the next one.

    A recipe that trains encoder layers has a `stack`. One that keeps statistics has a `subspace`
    in front of the funnel, and `prototypes` while any relation has few rows.
    """

    stack: Stack | None
    funnel: Funnel
    classifier: Classifier
    subspace: Subspace | None = None
    prototypes: Prototypes | None = None

    @classmethod
    def untrained(cls, featurizer: Featurizer) -> "TaskNetwork":
        recipe = featurizer.recipe
        size = recipe.subspace if recipe.memory == "statistics" else 0
        classifier = Classifier(*map(torch.zeros, [(0, recipe.widths[-1]), (0,), (0, size), (0,)]))
        funnel = Funnel(size or featurizer.width, recipe.widths, recipe.max_depth)
        stack, device = featurizer.trainable_stack(), featurizer.device
        return cls(stack, funnel.to(device), classifier.to(device))

    @property
    def device(self) -> torch.device:
        return self.classifier.weight.device

    def built(
        self, actions: Actions | None, relations: int, generator: torch.Generator
    ) -> "TaskNetwork":
        """The next task's network, ready to train. The first has nothing to decide."""
        if actions is None or not self.funnel.trained:
            actions = (Action.RESET,) * len(BLOCKS)
        return replace(
            self,
            stack=copy.deepcopy(self.stack),
            funnel=self.funnel.built(actions, generator),
            classifier=self.classifier.extended(relations),
        )

    def rates(self, recipe: Recipe) -> Rates:
        body = chain(self.funnel.parameters(), self.stack.parameters() if self.stack else ())
        head = self.classifier.parameters()
        return [(list(head), recipe.classifier_learning_rate), (list(body), recipe.learning_rate)]

    def funnel_input(self, inputs: Inputs, generator: torch.Generator | None = None) -> Tensor:
        """(rows, size). Sentences are best given longest first. Dropout needs a generator."""
        if not isinstance(inputs, Tensor):
            assert self.stack is not None
            return self.stack(inputs, generator).flatten(1)
        features = send(inputs, self.device)
        return self.subspace.project(features) if self.subspace else features.float()

    def logits(self, funnel_input: Tensor, discriminant: float = DISCRIMINANT_WEIGHT) -> Tensor:
        """(rows, size) -> (rows, relations)."""
        logits = self.classifier(self.funnel(funnel_input))
        if self.subspace is None:
            return logits
        with torch.autocast(self.device.type, enabled=False):
            return logits + discriminant * self.classifier.discriminant(funnel_input.float())

    def scores(self, inputs: Inputs) -> Tensor:
        """Each relation's logit, (rows, relations), on the host."""
        return self._in_batches(inputs, self._scores, len(self.classifier.bias))

    def embed(self, inputs: Inputs) -> Tensor:
        """T(x) of Eq. 1 and 2: the bottom block's output, (rows, width), on the host."""
        if not self.funnel.trained and isinstance(inputs, Tensor):
            return inputs.float()
        width = self.funnel.blocks[-1].width
        return self._in_batches(inputs, lambda b: self.funnel(self.funnel_input(b)), width)

    def _scores(self, batch: Inputs) -> Tensor:
        if self.prototypes is None:
            return self._trained_scores(batch)
        assert isinstance(batch, Tensor)
        trained = None if self.prototypes.small.all() else self._trained_scores(batch)
        with torch.autocast(self.device.type, enabled=False):
            return self.prototypes.merged(send(batch, self.device).float(), trained)

    def _trained_scores(self, batch: Inputs) -> Tensor:
        logits = self.logits(self.funnel_input(batch))
        return logits / BLEND_TEMPERATURE + self.classifier.head_starts if self.subspace else logits

    def _in_batches(
        self, inputs: Inputs, compute: Callable[[Inputs], Tensor], width: int
    ) -> Tensor:
        outputs = torch.empty(len(inputs), width)
        with torch.no_grad(), autocast(self.device):
            if isinstance(inputs, Tensor):
                for start in range(0, len(inputs), SCORING_ROWS):
                    rows = slice(start, start + SCORING_ROWS)
                    outputs[rows] = compute(inputs[rows])
            else:
                for indices in length_batches(inputs, self.device):
                    outputs[indices] = compute([inputs[i] for i in indices]).float().cpu()
        return outputs
