"""Running a benchmark's jobs side by side, and keeping each one's result as it arrives."""

import multiprocessing
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from rich.progress import Progress

from ....task_nets import TrainingError
from ..options import CompareAgents
from ..parts import Parts
from .jobs import Jobs

# The name of a method of `Jobs`, then its arguments.
type Call = tuple[Any, ...]


@dataclass(frozen=True)
class Workers:
    jobs: Jobs
    parts: Parts
    bars: Progress
    pool: ProcessPoolExecutor | None

    def results(self, title: str, calls: Mapping[str, Call]) -> dict[str, Any]:
        """Each call's result, under its name. Those not yet finished are made."""
        waiting = {name: call for name, call in calls.items() if name not in self.parts.finished}
        made = ((name, getattr(self.jobs, call[0])(*call[1:])) for name, call in waiting.items())
        if self.pool:
            sent = {self.pool.submit(_run, self.jobs.settings, *c): n for n, c in waiting.items()}
            made = ((sent[future], future.result()) for future in as_completed(sent))
        for name, result in self.bars.track(made, len(waiting), description=title):
            self.parts.put(name, result)
        return {name: self.parts.finished[name] for name in calls}


@contextmanager
def workers(jobs: Jobs, parts: Parts, bars: Progress) -> Iterator[Workers]:
    if (count := jobs.settings.workers) == 1:
        yield Workers(jobs, parts, bars, None)
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        try:
            yield Workers(jobs, parts, bars, pool)
        except BrokenProcessPool:
            raise TrainingError(
                "A worker died; if it ran out of memory, lower --workers."
            ) from None
        finally:  # or a failure would wait for every job that is left
            for process in set(multiprocessing.active_children()) - others:
                process.terminate()


_jobs_of = cache(Jobs)


def _run(settings: CompareAgents, method: str, *arguments: Any) -> Any:
    return getattr(_jobs_of(settings), method)(*arguments)
