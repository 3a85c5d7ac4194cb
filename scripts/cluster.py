"""Work on a Ray cluster, whose machines need this package but share no disk with this one."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import torch
from stable_baselines3.common.vec_env import VecEnv

from ..agents.presets import suited, threads_each
from ..envs import ContinualREEnv, Scenario
from ..task_nets import FeatureCache, SettingError, TrainingError
from ..task_nets.encoders.cache import Entry
from ..task_nets.hardware import PRECISION_VARIABLE

Result = TypeVar("Result")


class ShippedCache(FeatureCache):
    """A worker's own cache, which takes what it lacks from the driver before it computes it."""

    def __init__(self, shipped: Mapping[str, Any]) -> None:
        super().__init__()
        self.shipped = shipped

    def __reduce__(self) -> tuple[Any, ...]:
        return ShippedCache, (self.shipped,)  # the folder is the worker's to choose

    def fetch(self, key: str, compute: Callable[[], Entry]) -> Entry:
        import ray

        found = key in self.shipped
        return super().fetch(key, partial(ray.get, self.shipped[key]) if found else compute)


class Cluster:
    """A connection. `device` is the one that the user asked for."""

    def __init__(self, ray: Any, device: str) -> None:
        self.ray, self.device = ray, device

    def ship(self, cache: FeatureCache) -> ShippedCache:
        """Every entry that this process has used."""
        return ShippedCache({key: self.ray.put(entry) for key, entry in cache.used()})

    def share(self, workers: int, threads: int) -> dict[str, float]:
        """The cores and the part of a GPU that let so many workers run at once."""
        totals = self.ray.cluster_resources()

        def part(name: str, wanted: int) -> float:
            total = int(totals.get(name, 0))
            if total >= workers or not total:
                return min(wanted, total // workers)
            return math.floor(1000 / math.ceil(workers / total)) / 1000

        gpus = 0 if self.device == "cpu" else part("GPU", 1)
        return {"num_cpus": part("CPU", threads), "num_gpus": gpus}

    def envs(self, algorithm: str, scenario: Scenario, count: int, **options: Any) -> VecEnv:
        """Environments like the one of `scenario`, which `options` made."""
        from ..agents.ray_envs import RayVecEnv

        assert scenario.learner.featurizer.cache is not None
        options |= {"data": scenario.stream, "encoder": scenario.learner.encoder}
        options |= {"cache": self.ship(scenario.learner.featurizer.cache)}
        options |= {"threads": threads_each(count)}
        make = partial(_make_envs, algorithm, options)
        return RayVecEnv(make, count, **self.share(count, options["threads"]))

    def each(
        self, work: Callable[[Any], Result], jobs: Mapping[str, Any], workers: int
    ) -> Iterator[tuple[str, Result]]:
        """Each job's name and result, as they finish. Ray runs a job again if its worker dies."""
        threads, errors = torch.get_num_threads(), self.ray.exceptions
        task = self.ray.remote(max_calls=0, **self.share(workers, threads))(_run)
        stored = [self.ray.put(work)]  # in a list, it is fetched only by a worker that lacks it
        waiting = {task.remote(stored, job, threads): name for name, job in jobs.items()}
        while waiting:
            (done,), _ = self.ray.wait(list(waiting))
            try:
                result = self.ray.get(done)
            except errors.RayTaskError as error:
                raise error.cause from error
            except errors.RayError as error:
                raise TrainingError(f"Ray's workers keep dying ({type(error).__name__}).") from None
            yield waiting.pop(done), result


@contextmanager
def connected(address: str | None, device: str) -> Iterator[Cluster | None]:
    """The running cluster at `address`, or None without one. This never starts a cluster."""
    if address is None:
        yield None
        return
    if address.strip().lower() in ("", "local"):
        raise SettingError("--ray takes a running cluster's address, or auto. See `ray start`.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
        from ray.exceptions import RayError
    except ImportError:
        raise SettingError('--ray needs Ray: pip install "continual-re[ray]".') from None
    # Workers have the environment that the cluster was started in, and not this command's.
    asked = os.environ.get(PRECISION_VARIABLE)
    environment = {"env_vars": {PRECISION_VARIABLE: asked}} if asked else None
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, runtime_env=environment)
    except (ConnectionError, ValueError, RayError) as error:
        cause = str(error).strip().splitlines()[0]
        raise SettingError(f"Cannot reach a Ray cluster at {address}: {cause}") from None
    try:
        yield Cluster(ray, device)
    finally:
        ray.shutdown()


def _make_envs(algorithm: str, options: dict[str, Any]) -> VecEnv:
    return suited(algorithm, ContinualREEnv(**options))


# On a worker: the last `work` fetched, which keeps what it has prepared from one job to the next.
_fetched: dict[str, Callable[[Any], Any]] = {}


def _run(stored: list[Any], job: Any, threads: int) -> Any:
    import ray

    torch.set_num_threads(threads)
    if (name := stored[0].hex()) not in _fetched:
        _fetched.clear()
        _fetched[name] = ray.get(stored[0])
    return _fetched[name](job)
