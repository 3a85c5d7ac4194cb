"""Recipes: everything that decides how a task is learned."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from .actions import parse_actions
from .errors import SettingError

_CHOICES = {
    "input": ("prompt", "markers"),
    "memory": ("statistics", "sentences"),
    "reward": ("gain", "paper"),
    "augment": (False, True),
    "normalize": (False, True),
}
_LEAST = {
    "max_tokens": 32,
    "max_depth": 1,
    "subspace": 1,
    "centroids": 1,
    "directions": 0,
    "steps": 1,
    "tuning_rows": 1,
    "batch_size": 1,
    "exemplars": 1,
    "epochs": 1,
    "replay_epochs": 1,
}


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `fast` recipe. docs/recipes.md explains each setting."""

    name: str = "fast"
    input: Literal["prompt", "markers"] = "prompt"
    max_tokens: int = 256
    trainable_layers: int | Literal["all"] = 0
    widths: tuple[int, ...] = (512, 256, 128)
    max_depth: int = 3
    normalize: bool = False
    actions: str = "reload,reload,reload"
    reward: Literal["gain", "paper"] = "gain"
    batch_size: int = 512
    learning_rate: float = 3e-3
    classifier_learning_rate: float = 3e-3
    memory: Literal["statistics", "sentences"] = "statistics"
    # With memory="statistics":
    centroids: int = 10
    directions: int = 32
    subspace: int = 256
    steps: int = 150
    real_share: float = 0.3
    teacher_share: float = 0.4
    # With memory="statistics" and trainable layers:
    tuning_rows: int = 420
    tuning_rate: float = 1e-4
    # With memory="sentences", though `tuned` keeps exemplars too:
    exemplars: int = 10
    epochs: int = 10
    replay_epochs: int = 10
    augment: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            self._require(name, getattr(self, name) in choices, f"one of {choices}")
        for name, least in _LEAST.items():
            self._require(name, _whole(getattr(self, name), least), f"a whole number from {least}")
        for name in ("learning_rate", "classifier_learning_rate", "tuning_rate"):
            rate = getattr(self, name)
            self._require(name, isinstance(rate, int | float) and 0 < rate < math.inf, "above 0")
        for name in ("real_share", "teacher_share"):
            share = getattr(self, name)
            self._require(name, isinstance(share, int | float) and 0 <= share <= 1, "0 to 1")
        layers, widths = self.trainable_layers, self.widths
        self._require("trainable_layers", layers == "all" or _whole(layers, 0), '"all" or a count')
        three = isinstance(widths, tuple | list) and len(widths) == 3
        self._require("widths", three and all(_whole(w, 1) for w in widths), "three whole numbers")
        object.__setattr__(self, "widths", tuple(widths))
        parse_actions(self.actions)

    @property
    def tunes(self) -> bool:
        """Whether layers train beside frozen ones, with the statistics following them."""
        return self.memory == "statistics" and bool(self.trainable_layers)

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise SettingError(f"{name} must be {expected}, not {getattr(self, name)!r}.")


def _whole(value: object, least: int) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value >= least


RECIPES = {
    "fast": Recipe(),
    "tuned": Recipe(name="tuned", trainable_layers=3, directions=24),
    "paper": Recipe(
        name="paper",
        input="markers",
        trainable_layers="all",
        widths=(1536, 768, 768),
        normalize=True,
        reward="paper",
        batch_size=16,
        learning_rate=1e-5,
        classifier_learning_rate=1e-3,
        memory="sentences",
    ),
}


def get_recipe(recipe: str | Recipe = "fast", **changes: Any) -> Recipe:
    """A recipe by name, with any settings changed. A change to None is ignored."""
    if not isinstance(recipe, Recipe):
        if recipe not in RECIPES:
            raise SettingError(f"recipe must be one of {', '.join(RECIPES)}, not {recipe!r}.")
        recipe = RECIPES[recipe]
    names = [field.name for field in fields(Recipe)]
    if unknown := changes.keys() - names:
        raise SettingError(f"A recipe has no setting {min(unknown)!r}. It has {', '.join(names)}.")
    return replace(recipe, **{name: value for name, value in changes.items() if value is not None})
