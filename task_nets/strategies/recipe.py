"""Recipes: how sentences are read, the funnel's shape, and the strategy that trains it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from ..encoders.featurizer import Encoding
from ..encoders.tokenization import Input
from ..errors import SettingError
from ..network.actions import parse_actions
from ..network.funnel import Funnel
from ..settings import SWITCH, Rule, Settings, one_of, require, setting, whole
from .centroids import CentroidReplay
from .closed_form.strategy import ClosedForm
from .exemplar_replay.strategy import ExemplarReplay
from .feature_replay.strategy import FeatureReplay
from .strategy import Strategy, find_strategy

# `memory` names a strategy by what it keeps.
MEMORIES = {"statistics": (ClosedForm, FeatureReplay), "sentences": (ExemplarReplay,)}
REWARDS = ("gain", "paper", "margin")
_LAYERS = Rule(lambda value: value == "all" or whole(0).holds(value), '"all" or a count')
_WIDTHS = Rule(
    lambda v: isinstance(v, tuple | list) and len(v) == 3 and all(map(whole(1).holds, v)),
    "three whole numbers",
)
_ACTIONS = Rule(lambda value: bool(parse_actions(value)), "three actions")


@dataclass(frozen=True, init=False)
class Recipe(Settings):
    """The defaults are the `fast` recipe. docs/recipes.md explains each setting.

    The constructor also takes the strategy's settings, and passes them on to it.
    """

    strategy: Strategy = ClosedForm()  # noqa: RUF009 (it is frozen)
    input: Input = setting("input", "shared", one_of(*get_args(Input)))  # noqa: RUF009
    max_tokens: int = setting("max_tokens", 256, whole(32))
    trainable_layers: int | Literal["all"] = setting("trainable_layers", 0, _LAYERS)
    widths: tuple[int, ...] = setting("widths", (512, 256, 128), _WIDTHS)
    max_depth: int = setting("max_depth", 3, whole(1))
    normalize: bool = setting("normalize", False, SWITCH)
    actions: str = setting("actions", "reload,reload,reload", _ACTIONS)
    reward: str = setting("reward", "gain", one_of(*REWARDS))

    def __init__(self, **settings: Any) -> None:
        for each in fields(self):
            vars(self)[each.name] = settings.pop(each.name, each.default)
        self.__post_init__()
        vars(self)["widths"], strategy = tuple(self.widths), find_strategy(self.strategy)
        if memory := settings.pop("memory", None):
            require("memory", memory, one_of(*MEMORIES))
            strategy = strategy if type(strategy) in MEMORIES[memory] else MEMORIES[memory][0]()
        vars(self)["strategy"] = strategy
        unused = strategy.unused(bool(self.trainable_layers))
        vars(self).update({each.name: each.default for each in fields(self) if each.name in unused})
        if self.trainable_layers and self.input == "shared":  # layers train on one pair at a time
            vars(self)["input"] = "prompt"
        self.check_used(settings)
        vars(self)["strategy"] = strategy.changed(**settings)

    @property
    def name(self) -> str:
        """The nearest of `RECIPES` that keeps the same kind of memory, and what differs from it."""
        own, kind = self.settings(), (self.strategy.NAME, bool(self.sentences_kept))
        bases = {
            n: r for n, r in RECIPES.items() if (r.strategy.NAME, bool(r.sentences_kept)) == kind
        }
        differences = []
        for name, base in (bases or {kind[0]: Recipe(strategy=type(self.strategy))}).items():
            usual = base.values() | base.strategy.values() | {"strategy": kind[0]}
            differences.append((name, [f"{k}={v}" for k, v in own.items() if usual[k] != v]))
        name, changes = min(differences, key=lambda pair: len(pair[1]))
        return f"{name} with {', '.join(changes)}" if changes else name

    @property
    def sentences_kept(self) -> int:
        return self.strategy.sentences_kept(bool(self.trainable_layers))

    @property
    def has_funnel(self) -> bool:
        """Without one, no action has any effect."""
        return "actions" in self.settings()

    @property
    def encoding(self) -> Encoding:
        tunes = self.strategy.TUNES and bool(self.trainable_layers)
        return Encoding(self.input, self.max_tokens, self.trainable_layers, tunes)

    def funnel(self, inputs: int) -> Funnel:
        return Funnel(inputs, self.widths, self.max_depth, self.normalize)

    def settings(self) -> dict[str, Any]:
        """Every setting that has an effect, as JSON that `get_recipe` takes."""
        both = self.values() | {"strategy": self.strategy.NAME} | self.strategy.values()
        unused = self.strategy.unused(bool(self.trainable_layers))
        return {name: value for name, value in both.items() if name not in unused}

    def check_used(self, given: Mapping[str, Any]) -> None:
        used = self.settings()
        if idle := given.keys() - {*used, "memory"}:
            raise SettingError(
                f"The recipe {self.name} has no setting {min(idle)!r}. It has {', '.join(used)}."
            )


RECIPES = {
    "fast": Recipe(),
    "search": Recipe(
        strategy=FeatureReplay,
        widths=(256, 128, 128),
        centroids=1,
        directions=16,
        subspace=128,
        steps=100,
        batch_size=160,
        learning_rate=9e-4,
        classifier_learning_rate=2e-2,
        mixing=0.4,
        teacher_share=0,
    ),
    "budget": Recipe(strategy=CentroidReplay, widths=(48, 32, 32), normalize=True, reward="margin"),
    "tuned": Recipe(trainable_layers=3),
    "paper": Recipe(
        strategy=ExemplarReplay,
        input="markers",
        trainable_layers="all",
        widths=(1536, 768, 768),
        normalize=True,
        reward="paper",
    ),
}
type RecipeLike = str | Recipe | Mapping[str, Any]


def get_recipe(recipe: RecipeLike = "fast", **changes: Any) -> Recipe:
    """A recipe by name, with any settings changed. A change to None is ignored.

    A dict holds changes too, and under "name" the recipe that they change, or else "fast".
    """
    changes = {name: value for name, value in changes.items() if value is not None}
    if isinstance(recipe, Mapping):
        own = dict(recipe)
        return get_recipe(own.pop("name", "fast"), **own | changes)
    if not isinstance(recipe, Recipe):
        require("recipe", recipe, one_of(*RECIPES))
        recipe = RECIPES[recipe]
    if changes.get("strategy") == recipe.strategy.NAME:
        del changes["strategy"]
    changed = replace(recipe, **changes)
    changed.check_used(changes)
    return changed
