"""Work on a Ray cluster, whose machines need this package but share no disk with this one."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from typing import Any

import torch
from stable_baselines3.common.vec_env import VecEnv

from ..agents.presets import suited, threads_each
from ..envs import ContinualREEnv, Scenario
from ..task_nets import FeatureCache, SettingError, TrainingError, pick_device
from ..task_nets.encoders.cache import Entry
from ..task_nets.hardware import PRECISION_VARIABLE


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
    """A connection. `device` is the one that the user asked for, and holds for the workers."""

    def __init__(self, ray: Any, device: str) -> None:
        self.ray, self.device = ray, device
        self.on_gpus = device != "cpu" and any(gpus for _, gpus in self._machines())
        if device.startswith("cuda") and not self.on_gpus:
            raise SettingError(f"--device is {device}, but the Ray cluster has no GPU.")

    def ship(self, cache: FeatureCache) -> ShippedCache:
        """Every entry that this process has used, unless it computes on another kind of device."""
        alike = (pick_device(own_device(self.device)).type == "cuda") == self.on_gpus
        return ShippedCache({key: self.ray.put(e) for key, e in (cache.used() if alike else ())})

    def share(self, workers: int, threads: int) -> dict[str, float]:
        """The cores and the part of a GPU that let so many workers run at once.

        A worker lies on one machine, so the cluster's totals do not tell.
        """
        machines = self._machines()
        per_gpu = math.ceil(workers / sum(gpus for _, gpus in machines)) if self.on_gpus else 0

        def room(cores: Fraction) -> int:
            return sum(
                min(cpus // cores, gpus * per_gpu if self.on_gpus else workers)
                for cpus, gpus in machines
            )

        sizes = [*map(Fraction, range(threads, 0, -1))]
        sizes += [Fraction(1, count) for count in range(2, workers + 1)]
        cores = next((size for size in sizes if room(size) >= workers), 0)
        shares = {"num_cpus": cores, "num_gpus": per_gpu and Fraction(1, per_gpu)}
        return {name: math.floor(1000 * share) / 1000 for name, share in shares.items()}

    def _machines(self) -> list[tuple[int, int]]:
        """Each one's cores and GPUs."""
        found = (node["Resources"] for node in self.ray.nodes() if node["Alive"])
        return [(int(each.get("CPU", 0)), int(each.get("GPU", 0))) for each in found]

    def envs(self, algorithm: str, scenario: Scenario, count: int, **options: Any) -> VecEnv:
        """Environments like the one of `scenario`, which `options` made."""
        from ..agents.ray_envs import RayVecEnv

        assert scenario.learner.featurizer.cache is not None
        options |= {"data": scenario.stream, "encoder": scenario.learner.encoder}
        options |= {"cache": self.ship(scenario.learner.featurizer.cache)}
        options |= {"threads": threads_each(count)}
        options |= {"device": self.device.partition(":")[0]}  # Ray shows a worker only its GPU
        make = partial(_make_envs, algorithm, options)
        return RayVecEnv(make, count, **self.share(count, options["threads"]))

    def each[Result](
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


def own_device(device: str) -> str:
    """This machine's, when `device` is asked of a cluster: it needs no GPU of its own."""
    return "cpu" if device.startswith("cuda") and pick_device().type == "cpu" else device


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
        raise SettingError("--ray needs Ray: pip install ray") from None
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
