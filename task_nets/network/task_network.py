"""The task network (section 4.3): a backbone, the funnel and the classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor

from ..encoders.backbones import Backbone
from ..encoders.inputs import Inputs
from ..encoders.pairs import FirstStage
from ..encoders.stack import length_batches
from ..hardware import autocast, send, side_by_side
from ..tensors import Tensors, nested
from .actions import BLOCKS, Action, Actions
from .classifier import Classifier
from .funnel import Funnel
from .training import Rates

SCORING_ROWS = 1024


@dataclass(frozen=True)
class TaskNetwork:
    """One task's network. Once trained it never changes: `built` makes the next one."""

    backbone: Backbone
    funnel: Funnel
    classifier: Classifier

    @classmethod
    def untrained(cls, backbone: Backbone, funnel: Funnel, *others: Any) -> Self:
        """It knows no relation. `others` are a subclass's own fields."""
        classifier = Classifier(*map(torch.zeros, [(0, funnel.width), (0,), (0,)]))
        return cls(backbone, funnel.to(backbone.device), classifier.to(backbone.device), *others)

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    @property
    def first_stage(self) -> FirstStage | None:
        """What may spare pairs their prompts, before they come to `scores`."""
        return None

    def built(
        self,
        actions: Actions,
        relations: int,
        generator: torch.Generator,
        trains_encoder: bool = True,
    ) -> Self:
        """The next task's network, ready to train. The first has nothing to decide."""
        if not self.funnel.trained:
            actions = (Action.RESET,) * len(BLOCKS)
        return replace(
            self,
            backbone=self.backbone.built(trains_encoder),
            funnel=self.funnel.built(actions, generator),
            classifier=self.classifier.extended(relations),
        )

    def rates(self, classifier: float, funnel: float, encoder: float = 0.0) -> Rates:
        """The parameters, under each part's learning rate."""
        return [
            (list(self.classifier.parameters()), classifier),
            (list(self.funnel.parameters()), funnel),
            (self.backbone.parameters(), encoder),
        ]

    def macs(self, rows: int, tokens: int = 0) -> int:
        """Multiply-adds in the linear layers, forward and backward, to train on so much."""
        encoder_trains = bool(self.backbone.parameters())
        each, below_trains = self.funnel.macs(encoder_trains)
        each += self.classifier.weight.numel() * (2 + below_trains)
        return rows * each + (1 + 2 * encoder_trains) * tokens * self.backbone.weights()

    def logits(self, funnel_input: Tensor) -> Tensor:
        """The funnel's and classifier's alone, (rows, size) -> (rows, relations)."""
        return self.classifier(self.funnel(funnel_input))

    def scores(self, inputs: Any) -> Tensor:
        """Each relation's logit, (rows, relations), on the host."""
        if not len(inputs):
            return torch.empty(0, len(self.classifier.bias))
        return in_batches(inputs, lambda batch: [self._scores(batch)], self.device)[0].cpu()

    def judged(self, inputs: Any) -> tuple[Tensor, Tensor | None]:
        """`scores`, and how familiar each row is to each relation, if the network can tell."""
        return self.scores(inputs), None

    def embed(self, inputs: Any) -> Tensor:
        """T(x) of Eq. 1 and 2: the bottom block's output, (rows, width), on the host.

        Until the funnel has learned a task, it is the features.
        """
        return in_batches(inputs, lambda batch: [self._embed(batch)], self.device)[0].cpu()

    def precomputed(self, inputs: Inputs) -> Any:
        """What `scores` and `embed` take in place of `inputs`, if `precomputes_like` this one."""
        return inputs

    def precomputes_like(self, other: TaskNetwork) -> bool:
        return False

    def saved(self) -> Tensors:
        parts = {"stack": self.backbone, "funnel": self.funnel, "classifier": self.classifier}
        return nested({name: part.saved() for name, part in parts.items()})

    def _scores(self, batch: Any) -> Tensor:
        return self.logits(self.backbone.features(batch))

    def _embed(self, batch: Any) -> Tensor:
        features = self.backbone.features(batch)
        return self.funnel(features).float() if self.funnel.trained else features


def features_of(backbone: Backbone, inputs: Inputs) -> Tensor:
    """(rows, width), in 16 bits on the host."""
    if isinstance(inputs, Tensor):
        return inputs
    found = in_batches(inputs, lambda batch: [backbone.features(batch).half()], backbone.device)
    return found[0].cpu()


def in_batches(
    inputs: Any, compute: Callable[[Any], Sequence[Tensor]], device: torch.device
) -> list[Tensor]:
    """Each of `compute`'s results, for all the rows in their order, without gradients."""
    if isinstance(inputs, list):
        numbers = list(length_batches(inputs, device))
        batches = [[inputs[index] for index in batch] for batch in numbers]
        order = send(torch.tensor(list(chain(*numbers))).argsort(), device)
    else:
        starts, order = range(0, len(inputs), SCORING_ROWS), slice(None)
        batches = [inputs[start : start + SCORING_ROWS] for start in starts]

    def run(batch: Any) -> Sequence[Tensor]:
        with autocast(device):
            return compute(batch)

    results = side_by_side(run, batches, device)
    return [torch.cat(parts)[order] for parts in zip(*results, strict=True)]
