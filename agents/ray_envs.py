"""A vectorized environment whose members are Ray actors. Importing this module needs Ray."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from ..task_nets import TrainingError

DEATHS = 3
# The name of one of `_Host`'s methods, then its arguments.
type Call = tuple[Any, ...]


class _Host:
    """The actor. It holds one environment, which resets itself as every `VecEnv` does."""

    def start(self, make: Callable[[], VecEnv]) -> None:
        self.envs = make()

    def reset(self, seed: int | None, options: dict[str, Any]) -> tuple[Any, ...]:
        if seed is not None:
            self.envs.seed(seed)
        self.envs.set_options(options)
        return self.envs.reset(), *self._episode()

    def step(self, action: np.ndarray) -> tuple[Any, ...]:
        return self.envs.step(action[None]), *self._episode()

    def forward(self, method: str, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        return getattr(self.envs, method)(*arguments, **options)

    def _episode(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.envs.reset_infos[0], self.envs.env_method("snapshot")[0]


class _Worker:
    """An actor, and the calls that would bring a new one to where it is in its episode."""

    def __init__(self, make: Any, resources: dict[str, Any]) -> None:
        self.make, self.resources = make, resources
        self.journal: list[Call] = []
        self._spawn()

    def send(self, *call: Any) -> None:
        self.call = call
        self.pending.append(getattr(self.actor, call[0]).remote(*call[1:]))

    def receive(self) -> Any:
        for death in range(1, DEATHS + 1):
            with suppress(RayError):  # killed for its memory, say, or lost with its machine
                return self._result()
            if death == DEATHS:
                break
            calls = (*self.journal, self.call)
            ray.kill(self.actor)  # its successor needs its share
            self._spawn()
            for call in calls:
                self.send(*call)
        raise TrainingError(
            f"A Ray worker died {DEATHS} times in one step; if it ran out of memory, lower "
            "--n-envs. --resume goes on from the last finished episode."
        )

    def _spawn(self) -> None:
        self.actor: Any = ray.remote(_Host).options(**self.resources).remote()
        self.pending: list[Any] = []
        self.send("start", self.make)

    def _result(self) -> Any:
        pending, self.pending = self.pending, []
        try:
            return ray.get(pending)[-1]
        except RayTaskError as error:
            raise error.cause from error


class RayVecEnv(VecEnv):
    """`count` of this package's environments, on a Ray cluster that is already connected.

    A worker that dies is replaced, and replays its episode so far: the results stay the same.

    :param make: Called on a worker, it returns a `VecEnv` of one environment.
    :param resources: Ray's options for each actor, such as `num_gpus`.
    """

    def __init__(self, make: Callable[[], VecEnv], count: int, **resources: Any) -> None:
        stored = ray.put(make)
        self.workers = [_Worker(stored, resources) for _ in range(count)]
        spaces = (self.get_attr(f"{kind}_space", 0)[0] for kind in ("observation", "action"))
        super().__init__(count, *spaces)

    def reset(self) -> np.ndarray:
        for worker, seed, options in zip(self.workers, self._seeds, self._options, strict=True):
            worker.send("reset", seed, options)
        self._reset_seeds()
        self._reset_options()
        results = [worker.receive() for worker in self.workers]
        for index, (_, *episode) in enumerate(results):
            self._begin(index, *episode)
        return np.concatenate([observation for observation, *_ in results])

    def step_async(self, actions: np.ndarray) -> None:
        for worker, action in zip(self.workers, actions, strict=True):
            worker.send("step", np.asarray(action))

    def step_wait(self) -> VecEnvStepReturn:
        steps = []
        for index, worker in enumerate(self.workers):
            step, *episode = worker.receive()
            steps.append(step)
            worker.journal.append(worker.call)
            if step[2][0]:
                self._begin(index, *episode)
        observations, rewards, dones, infos = zip(*steps, strict=True)
        joined = np.concatenate(observations), np.concatenate(rewards), np.concatenate(dones)
        return *joined, [info for (info,) in infos]

    def close(self) -> None:
        for worker in self.workers:
            ray.kill(worker.actor)

    def has_attr(self, attr_name: str) -> bool:
        return all(self._forward(None, "has_attr", attr_name))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [value for (value,) in self._forward(indices, "get_attr", attr_name)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._forward(indices, "set_attr", attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **options: Any
    ) -> list[Any]:
        results = self._forward(indices, "env_method", method_name, *arguments, **options)
        return [value for (value,) in results]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [value for (value,) in self._forward(indices, "env_is_wrapped", wrapper_class)]

    def _begin(self, index: int, info: dict[str, Any], snapshot: dict[str, Any]) -> None:
        self.reset_infos[index] = info
        self.workers[index].journal = [("reset", None, {"resume": snapshot})]

    def _forward(
        self, indices: VecEnvIndices, method: str, /, *arguments: Any, **options: Any
    ) -> list[Any]:
        chosen = self.workers
        if indices is not None:
            chosen = [self.workers[index] for index in self._get_indices(indices)]
        for worker in chosen:
            worker.send("forward", method, arguments, options)
        return [worker.receive() for worker in chosen]
