"""The tables of `benchmark continual`, and which pictures it draws."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from ....corpora import CORPORA
from ....task_nets import Action, Recipe
from ...outputs import write_json
from ...terminal import say, show_table
from ..tables import Cell, Estimate, Table
from . import plots
from .findings import FIXED, JOINT, RELOAD, Findings, Row
from .jobs import Result, memory_setting
from .published import TABLE_1, TABLE_2

SIMILARITY_GROUPS = ("low", "middle", "high")


def report(
    findings: dict[str, Findings], settings: dict[str, Any], recipe: Recipe, folder: Path
) -> None:
    everything = {corpus: found.labelled() for corpus, found in findings.items()}
    write_json(folder / "continual.json", {"settings": settings, "corpora": everything})
    curves, memories, similarities, rewards, passes = {}, {}, {}, {}, {}
    for corpus, found in findings.items():
        title, write = CORPORA[corpus].title, partial(_write, folder, corpus)
        curves[title] = _curves(corpus, found, recipe)
        # A terminal has room for the last few columns of numbers only.
        write("accuracy", _accuracy(corpus, found, curves[title]), shown=slice(-5, None))
        if Row(RELOAD.kind, "fresh classifier") in found.passes:
            write("ablations", _ablations(corpus, found))
        if found.agent in found.passes:
            similarities[title] = write("similarity", _similarity(corpus, found))
            write("policies", _policies(corpus, found))
        if any(row.memory for row in found.passes):
            memories[title] = write("memory", _memory(corpus, found, recipe))
        if found.effects:
            write("actions", _effects(corpus, found))
        rewards |= {f"{title}: {row.label}": each for row, each in found.rewards.items()}
        passes |= {f"{title}: {row.label}": found.passes[row][0] for row in found.rewards}

    plots.plot_accuracy(curves, folder / "accuracy.png")
    if memories:
        plots.plot_memory(memories, folder / "memory.png")
    if similarities:
        plots.plot_similarity(similarities, folder / "similarity.png")
        plots.plot_searches(rewards, folder / "reward.png")
        plots.plot_architectures(passes, folder / "architecture.png")
    say(f"The tables, the pictures and continual.json are in {folder}.")


def _write(
    folder: Path, corpus: str, name: str, table: Table, shown: slice = slice(1, None)
) -> Table:
    table.write(folder / f"{corpus}-{name}")
    rows = ([row[0], *row[shown]] for row in table.cells())
    show_table(table.title, [table.header[0], *table.header[shown]], rows)
    return table


def _curve(runs: Sequence[Result]) -> list[Cell]:
    return [Estimate.of(task) for task in zip(*(run["accuracy"] for run in runs), strict=True)]


def _curves(corpus: str, found: Findings, recipe: Recipe) -> list[plots.Curve]:
    tasks = len(found.passes[FIXED][0]["depths"])
    curves = [
        plots.Curve(f"{name}, as published", "published", list(map(Estimate, scores)), [])
        for name, scores in TABLE_1.get(corpus, {}).items()
    ]
    rows: list[tuple[Row, str, plots.Style]] = [
        *((row, row.strategy, "baseline") for row in found.passes if row.strategy),
        (FIXED, f"{recipe.name}, fixed actions", "ours"),
        (found.agent, f"{recipe.name}, A3C", "ours"),
        (JOINT, "joint training", "bound"),
    ]
    for row, label, style in rows:
        if runs := found.passes.get(row):
            cells = _curve(runs)
            curves.append(plots.Curve(label, style, [*[None] * (tasks - len(cells)), *cells], runs))
    return curves


def _accuracy(corpus: str, found: Findings, curves: Sequence[plots.Curve]) -> Table:
    def mean(runs: Sequence[Result], key: str) -> Cell:
        return Estimate.of(run[key] for run in runs) if runs and runs[0][key] is not None else None

    def seconds(runs: Sequence[Result]) -> Cell:
        return Estimate(fmean(run["seconds"] for run in runs), None, 0) if runs else None

    tasks = (f"T{task + 1}" for task in range(len(curves[-1].cells)))
    return Table(
        f"{CORPORA[corpus].title}: test accuracy after each task; runs: {len(found.passes[FIXED])}",
        ["method", *tasks, "forgetting", "backward transfer", "seconds"],
        [
            [
                label,
                *cells,
                mean(runs, "forgetting"),
                mean(runs, "backward_transfer"),
                seconds(runs),
            ]
            for label, _, cells, runs in curves
        ],
    )


def _ablations(corpus: str, found: Findings) -> Table:
    names = {
        "whole": found.agent,
        "without the policy": RELOAD,
        "without the extensible classifier": Row(found.agent.kind, "fresh classifier"),
        "without both": Row(RELOAD.kind, "fresh classifier"),
    }
    rows = [[label, *_curve(found.passes[name])[1::2]] for label, name in names.items()]
    header = ["variant", *(f"T{2 * column}" for column in range(1, len(rows[0])))]
    for label, scores in TABLE_2.get(corpus, {}).items():
        rows.append([f"DCREN, {label}", *map(Estimate, scores)])
    return Table(f"{CORPORA[corpus].title}: ablations", header, rows)


def _similarity(corpus: str, found: Findings) -> Table:
    """A relation's similarity is the cosine of its position to the nearest other one's."""
    groups: list[list[tuple[float, float, float, list[str]]]] = [[] for _ in SIMILARITY_GROUPS]
    for run, reload in zip(found.passes[found.agent], found.passes[RELOAD], strict=True):
        pairs = sorted(zip(run["relations"], reload["relations"], strict=True), key=_closeness)
        for rank, ((task, closeness, accuracy), (*_, plain)) in enumerate(pairs):
            actions = run["actions"][task - 1] if task else []
            groups[rank * len(groups) // len(pairs)].append((closeness, accuracy, plain, actions))
    rows = []
    for name, group in zip(SIMILARITY_GROUPS, groups, strict=True):
        closeness, *accuracies, triples = zip(*group, strict=True)
        taken = Counter(action for triple in triples for action in triple)
        shares = (100 * taken[action.label] / max(taken.total(), 1) for action in Action)
        numbers = map(Estimate, (*map(fmean, accuracies), *shares))
        rows.append([name, Estimate(fmean(closeness), None, 2), *numbers])
    return Table(
        f"{CORPORA[corpus].title}: accuracy and A3C's actions (%), by a relation's similarity",
        ["third", "cosine", "A3C", "always reload", *(action.label for action in Action)],
        rows,
    )


def _closeness(pair: tuple[Sequence[float], Sequence[float]]) -> float:
    return pair[0][1]


def _memory(corpus: str, found: Findings, recipe: Recipe) -> Table:
    setting = str(memory_setting(recipe))
    sizes = {recipe.settings()[setting]: found.passes[FIXED]}
    sizes |= {row.memory: runs for row, runs in found.passes.items() if row.memory}
    return Table(
        f"{CORPORA[corpus].title}: test accuracy of run 0 after the last task, by memory size",
        [f"{setting} per relation", "accuracy"],
        [[str(size), Estimate(sizes[size][0]["accuracy"][-1])] for size in sorted(sizes)],
    )


def _policies(corpus: str, found: Findings) -> Table:
    rows = []
    for row, runs in found.passes.items():
        if row.kind == FIXED.kind or row.variant == "fresh classifier":
            continue
        pairs = list(zip(runs, found.passes[RELOAD], strict=True))
        last = Estimate.of((a["accuracy"][-1] - b["accuracy"][-1] for a, b in pairs), 2)
        mean = Estimate.of((fmean(a["accuracy"]) - fmean(b["accuracy"]) for a, b in pairs), 2)
        cost = fmean(sum(a["macs"]) / max(sum(b["macs"]), 1) for a, b in pairs)
        label = f"{row.label}: {found.constants[row]}" if row in found.constants else row.label
        rows.append([label, _curve(runs)[-1], last, mean, Estimate(100 * cost, None, 0)])
    return Table(
        f"{CORPORA[corpus].title}: each policy on test rows, paired with always reloading",
        ["policy", "accuracy", "gain at the end", "gain over all tasks", "MACs (%)"],
        rows,
    )


def _effects(corpus: str, found: Findings) -> Table:
    def effect(gains: Sequence[float]) -> Cell:
        return Estimate(fmean(gains), stdev(gains) / len(gains) ** 0.5, 2) if gains[1:] else None

    return Table(
        f"{CORPORA[corpus].title}: an action's points of validation accuracy in random passes, "
        "with standard errors",
        ["block", *(action.label for action in Action)],
        [[block, *map(effect, gains.values())] for block, gains in found.effects.items()],
    )
