"""The tables of `benchmark continual`, and which pictures it draws."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from ..task_nets import Action, Recipe
from . import continual_plots as plots
from .outputs import write_json
from .published import TABLE_1, TABLE_2
from .tables import Cell, Estimate, Table
from .terminal import say, show_table
from .trials import Result

TITLES = {"fewrel": "FewRel", "tacred": "TACRED", "demo": "the demo"}
SIMILARITY_GROUPS = ("low", "middle", "high")


@dataclass
class Findings:
    """Of one corpus. `passes` holds a result per run under each policy's name.

    `rewards` are the searches', `constants` the triples found, and `effects` is `Rivals.effects`.
    """

    passes: dict[str, list[Result]] = field(default_factory=dict)
    rewards: dict[str, list[float]] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)
    effects: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    @property
    def agent(self) -> str:
        return "A3C per run" if "A3C per run" in self.passes else "A3C"


def report(
    findings: dict[str, Findings], settings: dict[str, Any], recipe: Recipe, folder: Path
) -> None:
    everything = {corpus: asdict(found) for corpus, found in findings.items()}
    write_json(folder / "continual.json", {"settings": settings, "corpora": everything})
    drawn: dict[str, dict[str, Any]] = {}
    for corpus, found in findings.items():
        for name, table in _tables(corpus, found, recipe):
            table.write(folder / f"{corpus}-{name}")
            drawn.setdefault(name, {})[TITLES[corpus]] = table
            # A terminal has room for the last few columns of numbers only.
            shown = slice(-4, None) if name == "accuracy" else slice(1, None)
            rows = ([row[0], *row[shown]] for row in table.cells())
            show_table(table.title, [table.header[0], *table.header[shown]], rows)

    plots.plot_accuracy(drawn["accuracy"], folder / "accuracy.png")
    if "memory" in drawn:
        plots.plot_memory(drawn["memory"], folder / "memory.png")
    if "similarity" in drawn:
        plots.plot_similarity(drawn["similarity"], folder / "similarity.png")
        searches = [(c, name) for c, found in findings.items() for name in found.rewards]
        rewards = {f"{TITLES[c]}: {name}": findings[c].rewards[name] for c, name in searches}
        passes = {f"{TITLES[c]}: {name}": findings[c].passes[name][0] for c, name in searches}
        plots.plot_searches(rewards, folder / "reward.png")
        plots.plot_architectures(passes, folder / "architecture.png")
    say(f"The tables, the pictures and continual.json are in {folder}.")


def forgetting(by_task: Sequence[Sequence[float]]) -> float:
    """Over all but the last task: its best accuracy before the end, less its accuracy at it."""
    *earlier, last = by_task
    return fmean(
        max(scores[task] for scores in earlier[task:]) - last[task] for task in range(len(earlier))
    )


def _tables(corpus: str, found: Findings, recipe: Recipe) -> Iterator[tuple[str, Table]]:
    passes = found.passes
    yield "accuracy", _accuracy(corpus, found, recipe)
    if "reload, fresh classifier" in passes:
        yield "ablations", _ablations(corpus, found)
    if "A3C" in passes:
        yield "similarity", _similarity(corpus, found)
        yield "policies", _policies(corpus, found)
    if any(name.startswith("memory") for name in passes):
        yield "memory", _memory(corpus, found, recipe)
    if found.effects:
        yield "actions", _effects(corpus, found)


def _curve(runs: Sequence[Result]) -> list[Cell]:
    return [Estimate.of(task) for task in zip(*(run["accuracy"] for run in runs), strict=True)]


def _accuracy(corpus: str, found: Findings, recipe: Recipe) -> Table:
    passes, tasks = found.passes, len(found.passes["fixed"][0]["depths"])
    rows: list[list[Cell]] = [
        [f"{name}, as published", *map(Estimate, scores), None, None]
        for name, scores in TABLE_1.get(corpus, {}).items()
    ]
    for name, label in (
        ("naive", "naive fine-tuning"),
        ("fixed", f"{recipe.name}, fixed actions"),
        (found.agent, f"{recipe.name}, A3C"),
        ("joint", "joint training"),
    ):
        if runs := passes.get(name):
            curve, seconds = _curve(runs), Estimate(fmean(r["seconds"] for r in runs), None, 0)
            lost = Estimate.of(forgetting(r["by_task"]) for r in runs) if curve[1:] else None
            rows.append([label, *[None] * (tasks - len(curve)), *curve, lost, seconds])
    return Table(
        f"{TITLES[corpus]}: test accuracy after each task; runs: {len(passes['fixed'])}",
        ["method", *(f"T{task + 1}" for task in range(tasks)), "forgetting", "seconds"],
        rows,
    )


def _ablations(corpus: str, found: Findings) -> Table:
    names = {
        "whole": found.agent,
        "without the policy": "reload",
        "without the extensible classifier": f"{found.agent}, fresh classifier",
        "without both": "reload, fresh classifier",
    }
    rows = [[label, *_curve(found.passes[name])[1::2]] for label, name in names.items()]
    header = ["variant", *(f"T{2 * column}" for column in range(1, len(rows[0])))]
    for label, scores in TABLE_2.get(corpus, {}).items():
        rows.append([f"DCREN, {label}", *map(Estimate, scores)])
    return Table(f"{TITLES[corpus]}: ablations", header, rows)


def _similarity(corpus: str, found: Findings) -> Table:
    """A relation's similarity is the cosine of its prototype to the nearest other one."""
    groups: list[list[tuple[float, float, float, list[str]]]] = [[] for _ in SIMILARITY_GROUPS]
    for run, reload in zip(found.passes[found.agent], found.passes["reload"], strict=True):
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
        f"{TITLES[corpus]}: accuracy and A3C's actions (%), by a relation's similarity to others",
        ["third", "cosine", "A3C", "always reload", *(action.label for action in Action)],
        rows,
    )


def _closeness(pair: tuple[Sequence[float], Sequence[float]]) -> float:
    return pair[0][1]


def _memory(corpus: str, found: Findings, recipe: Recipe) -> Table:
    statistical = recipe.memory == "statistics"
    sizes = {recipe.centroids if statistical else recipe.exemplars: found.passes["fixed"]}
    sizes |= {int(n.split()[1]): runs for n, runs in found.passes.items() if n.startswith("memory")}
    return Table(
        f"{TITLES[corpus]}: test accuracy of run 0 after the last task, by memory size",
        [f"{'centroids' if statistical else 'sentences'} per relation", "accuracy"],
        [[str(size), Estimate(sizes[size][0]["accuracy"][-1])] for size in sorted(sizes)],
    )


def _policies(corpus: str, found: Findings) -> Table:
    rows = []
    for name, runs in found.passes.items():
        if name in ("fixed", "naive", "joint") or "memory" in name or "classifier" in name:
            continue
        pairs = list(zip(runs, found.passes["reload"], strict=True))
        last = Estimate.of((a["accuracy"][-1] - b["accuracy"][-1] for a, b in pairs), 2)
        mean = Estimate.of((fmean(a["accuracy"]) - fmean(b["accuracy"]) for a, b in pairs), 2)
        cost = fmean(sum(a["arithmetic"]) / max(sum(b["arithmetic"]), 1) for a, b in pairs)
        label = f"{name}: {found.constants[name]}" if name in found.constants else name
        rows.append([label, _curve(runs)[-1], last, mean, Estimate(100 * cost, None, 0)])
    return Table(
        f"{TITLES[corpus]}: each policy on test rows, paired with always reloading",
        ["policy", "accuracy", "gain at the end", "gain over all tasks", "arithmetic (%)"],
        rows,
    )


def _effects(corpus: str, found: Findings) -> Table:
    def effect(gains: Sequence[float]) -> Cell:
        return Estimate(fmean(gains), stdev(gains) / len(gains) ** 0.5, 2) if gains[1:] else None

    return Table(
        f"{TITLES[corpus]}: an action's points of validation accuracy in random passes, "
        "with standard errors",
        ["block", *(action.label for action in Action)],
        [[block, *map(effect, gains.values())] for block, gains in found.effects.items()],
    )
