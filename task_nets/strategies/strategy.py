"""The interface of a continual-learning method. docs/strategies.md shows how to write one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from inspect import isabstract
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from ..encoders.featurizer import Featurizer
from ..encoders.rows import Rows
from ..errors import SettingError
from ..network.actions import Actions
from ..network.funnel import Funnel
from ..network.task_network import TaskNetwork
from ..network.training import Effort
from ..settings import Settings
from ..tensors import Tensors, nested, within
from .state import LearnerState

# Every subclass of Strategy that has been imported, by its NAME.
STRATEGIES: dict[str, type[Strategy]] = {}
# From the number of inputs to the recipe's funnel, untrained.
type MakeFunnel = Callable[[int], Funnel]
# The recipe's settings that a strategy without a funnel leaves unused.
FUNNEL_SETTINGS = {"widths", "max_depth", "normalize", "actions"}


@dataclass(frozen=True)
class TrainingTask:
    """What a strategy trains on: the `previous` state, and what it `prepared` of the new rows.

    `relations` are the known ones, then the new ones. `generator` is the only source of chance.
    """

    previous: LearnerState
    prepared: Any
    relations: tuple[str, ...]
    featurizer: Featurizer
    generator: torch.Generator
    actions: Actions
    trains_encoder: bool

    def build(self) -> TaskNetwork:
        """A copy of the previous network, changed by the actions and extended to `relations`."""
        count = len(self.relations)
        return self.previous.network.built(self.actions, count, self.generator, self.trains_encoder)


class Learned(NamedTuple):
    network: TaskNetwork
    memory: Any
    effort: Effort = Effort(0.0, 0)


@dataclass(frozen=True)
class Strategy(Settings, ABC):
    """What is kept of earlier tasks, and how a task network trains. Its fields are its settings.

    Only `train` is required. The other methods suit a memory that is a dict of tensors. Neither a
    memory nor a trained network may be changed in place, since episodes share them.
    """

    NAME: ClassVar[str]
    # Whether trainable layers are a copy beside the frozen encoder, and not part of it.
    TUNES: ClassVar[bool] = False

    def __init_subclass__(cls, name: str = "") -> None:
        cls.NAME = name or f"{cls.__module__}:{cls.__qualname__}"
        STRATEGIES[cls.NAME] = cls

    def unused(self, layers_train: bool) -> set[str]:
        """Its own settings, and the recipe's, that would have no effect."""
        return set()

    def sentences_kept(self, layers_train: bool) -> int:
        """How many of each relation's sentences a saved model holds."""
        return 0

    def rows_trained(self, new: int, relations: int) -> int:
        """For estimates of time: the rows that a task of `new` rows passes through the encoder."""
        return new * self.values().get("epochs", 1)

    def start(self, featurizer: Featurizer, funnel: MakeFunnel) -> Learned:
        """The network and the memory before any task."""
        return Learned(TaskNetwork.untrained(featurizer.backbone(), funnel(featurizer.width)), {})

    def prepare(
        self, featurizer: Featurizer, memory: Any, rows: Rows, relations: tuple[str, ...]
    ) -> Any:
        """Work that needs no trained network. Episodes that come with this memory reuse it."""
        return rows

    @abstractmethod
    def train(self, task: TrainingTask) -> Learned:
        """Learn one task."""

    def topped_up(self, featurizer: Featurizer, state: LearnerState, rows: Rows) -> Learned | None:
        """The task just learned, with a few more `rows` of it. None if it must be learned anew."""
        return None

    def unlearn(self, state: LearnerState, rows: Rows) -> Any:
        """The memory without `rows` that had the wrong label, as far as it can let them go."""
        return state.memory

    def prototypes(self, featurizer: Featurizer, state: LearnerState) -> Tensor:
        """Eq. 2: where each known relation lies in the funnel's output, (relations, width)."""
        return state.network.classifier.weight.detach().cpu()

    def positions(self, featurizer: Featurizer, state: LearnerState) -> Tensor:
        """A vector per relation, whose cosines say how easily two are confused."""
        return self.prototypes(featurizer, state)

    def retained(self, featurizer: Featurizer, before: LearnerState, after: LearnerState) -> float:
        """The accuracies on the relations known `before`, summed, as far as the memory tells."""
        return 0.0

    def keep(self, state: LearnerState, labels: Sequence[int]) -> Learned:
        """The network and the memory with only the relations of these `labels`."""
        classifier = state.network.classifier.kept(labels)
        return Learned(replace(state.network, classifier=classifier), state.memory)

    def pack(self, memory: Any) -> tuple[dict[str, Any], Tensors]:
        """The memory as JSON and tensors."""
        return {}, nested({"memory": memory})

    def unpack(self, start: Learned, description: dict[str, Any], tensors: Tensors) -> Learned:
        """`start`, whose network has the saved weights, with the saved memory."""
        return start._replace(memory=within(tensors, "memory"))


def find_strategy(given: Any) -> Strategy:
    """From a strategy, its class, its name, or "module:Class", which is imported."""
    if isinstance(given, str) and given not in STRATEGIES and ":" in given:
        module, _, name = given.partition(":")
        try:
            given = getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            raise SettingError(f"Cannot import the strategy {given}: {error}") from error
    found = STRATEGIES.get(given, given) if isinstance(given, str) else given
    if isinstance(found, type) and issubclass(found, Strategy) and not isabstract(found):
        found = found()
    if not isinstance(found, Strategy):
        names = ", ".join(name for name in STRATEGIES if ":" not in name)
        raise SettingError(f"strategy must be one of {names}, or module:Class, not {given!r}.")
    return found
