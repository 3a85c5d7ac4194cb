"""The tables of `benchmark agents`, and which pictures it draws."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ...outputs import write_json
from ...terminal import say, show_table
from ..tables import Cell, Estimate, Table
from .jobs import BLIND, RANDOM, Jobs
from .plots import plot_curves, plot_policy


@dataclass
class Findings:
    """Per policy and seed: the episodes' `rewards`, and the `passes` of the held-out runs.

    The `finalists` are the constants that played those, the best on validation rows first.
    """

    budgeted: bool
    rewards: dict[str, list[list[float]]] = field(default_factory=dict)
    passes: dict[str, list[list[dict[str, Any]]]] = field(default_factory=dict)
    finalists: list[str] = field(default_factory=list)


def report(findings: Findings, jobs: Jobs, folder: Path) -> None:
    window = math.ceil(jobs.settings.episodes / 5)

    def means(name: str, part: slice) -> list[float]:
        return [fmean(run if name == RANDOM else run[part]) for run in findings.rewards[name]]

    final = {name: means(name, slice(-window, None)) for name in findings.rewards}
    write_json(folder / "agents.json", {"final_reward": final} | asdict(findings))
    plot_curves(findings.rewards, RANDOM, jobs.settings.env, folder / "agents.png")
    tables = {
        "rewards": Table(
            f"Mean reward over the first and the last {window} episodes, ± 95% over seeds",
            ("policy", "first", "last"),
            [
                [name, Estimate.interval(means(name, slice(window))), Estimate.interval(last)]
                for name, last in final.items()
            ],
        )
    }
    if findings.passes:
        tables["held-out"] = _held_out(findings, jobs)
    if findings.passes and findings.budgeted:
        best = max(jobs.settings.algorithms, key=lambda name: fmean(final[name]))
        plot_policy(best, findings.passes[best], folder / "policy.png")
    for name, table in tables.items():
        table.write(folder / name)
        show_table(table.title, table.header, table.cells())
    say(f"The tables and pictures are in {folder}. Curves: tensorboard --logdir {folder}")


def _held_out(findings: Findings, jobs: Jobs) -> Table:
    scores = {
        name: np.array([[jobs.score(run["test_accuracy"]) for run in runs] for runs in seeds])
        for name, seeds in findings.passes.items()
    }
    against = {"random": RANDOM, "reload": "reload", "best constant": findings.finalists[0]}
    against |= {BLIND: BLIND} if BLIND in scores else {}

    def row(name: str) -> Sequence[Cell]:
        own = scores[name].mean(axis=0)
        gaps = (Estimate.interval(own - scores[each].mean(axis=0)) for each in against.values())
        return [name, Estimate.interval(scores[name].mean(axis=1)), *gaps]

    measure = "over the steps" if findings.budgeted else "after the last task"
    return Table(
        f"Test accuracy {measure} on {scores[RANDOM].shape[1]} held-out runs, ± 95% over seeds, "
        "and its lead, ± 95% over the paired runs",
        ["policy", "accuracy", *(f"over {name}" for name in against)],
        [row(name) for name in scores],
    )
