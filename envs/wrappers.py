"""Wrappers that suit the environment to an algorithm or to an experiment."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..task_nets import BLOCKS, QUANTILES, Action, SettingError
from .playthrough import CONTEXT

CHOICES = (len(Action),) * len(BLOCKS)


def unflattened(numbers: Any, choices: Sequence[int] = CHOICES) -> np.ndarray:
    """The actions that `FlattenActions` means by these numbers, along a new last axis."""
    return np.stack(np.unravel_index(numbers, choices), axis=-1)


class FlattenActions(gymnasium.ActionWrapper, gymnasium.utils.RecordConstructorArgs):
    """`MultiDiscrete([6, 6, 6])` as `Discrete(216)`: 36 × top + 6 × middle + bottom."""

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.ActionWrapper.__init__(self, env)
        if not isinstance(env.action_space, spaces.MultiDiscrete):
            raise ValueError(f"FlattenActions needs MultiDiscrete actions, not {env.action_space}.")
        self.choices: list[int] = env.action_space.nvec.tolist()
        self.action_space = spaces.Discrete(int(np.prod(self.choices)))

    def action(self, action: Any) -> np.ndarray:
        return unflattened(int(action), self.choices)

    def action_masks(self) -> np.ndarray:
        """True where the wrapped environment allows every part of the action."""
        masks = self.env.get_wrapper_attr("action_masks")()
        return reduce(np.logical_and.outer, np.split(masks, np.cumsum(self.choices)[:-1])).ravel()


class KeepContext(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Of an environment with a budget, shows only these `names` in `CONTEXT`."""

    def __init__(self, env: gymnasium.Env, names: Sequence[str] = ("task", "budget")) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, names=names)
        gymnasium.ObservationWrapper.__init__(self, env)
        if env.observation_space.shape != (QUANTILES + len(CONTEXT),) or set(names) - set(CONTEXT):
            raise SettingError(f"KeepContext needs a budget, and names among {CONTEXT}.")
        self.places = [QUANTILES + CONTEXT.index(name) for name in names]
        self.observation_space = spaces.Box(-1.0, 1.0, (len(names),), np.float32)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return observation[self.places]


class RepeatStreams(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Plays each drawn stream so many `times` in a row. A seed or an option begins a new row."""

    def __init__(self, env: gymnasium.Env, times: int = 4) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, times=times)
        gymnasium.Wrapper.__init__(self, env)
        self.times, self._left, self._stream, self._before = times, 0, 0, [0, 0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        options = options or {}
        if "resume" in options:
            self._left, self._stream = options["resume"].get("repeats", [0, 0])
        again = self._left > 0 and seed is None and options.keys() <= {"resume"}
        self._before = [self._left * again, self._stream]
        options = options | {"run": self._stream} if again else options
        observation, info = self.env.reset(seed=seed, options=options)
        self._left, self._stream = (self._left if again else self.times) - 1, info["run"]
        return observation, info

    def snapshot(self) -> dict[str, Any]:
        return self.env.get_wrapper_attr("snapshot")() | {"repeats": self._before}
