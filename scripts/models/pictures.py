"""Pictures of an evaluation. Relations' names are drawn as they are, and never as mathematics."""

import io
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...task_nets import Evaluation, SettingError
from ...task_nets.files import write_atomically

# A matrix of more relations cannot be read, so it shows those in the most confusions.
MOST_RELATIONS = 40
NAME_CHARACTERS = 30
SUFFIXES = (".png", ".svg", ".pdf")


def check_picture(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise SettingError(f"{path} must end in one of {', '.join(SUFFIXES)}.")
    if not path.parent.is_dir():
        raise SettingError(f"There is no folder {path.parent}.")


def plot_thresholds(result: Evaluation, path: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes, points = figure.subplots(), [each for each in result.thresholds if each.triples]
    for name in ("precision", "recall", "f1"):
        values = [getattr(each, name) for each in points]
        axes.plot([each.min_score for each in points], values, marker=".", label=name.capitalize())
    axes.set(xlabel="min_score", ylabel="percent", xlim=(0, 1), ylim=(0, 101))
    axes.grid(alpha=0.3)
    axes.legend()
    _save(figure, path)


def plot_confusions(result: Evaluation, path: Path) -> None:
    cells: Counter[tuple[str, str | None]] = Counter()
    involved: Counter[str | None] = Counter(dict.fromkeys(result.relations, 0))
    for name, score in result.relations.items():
        cells[name, name] = round(score.rows * score.recall / 100)
    for each in result.confusions:
        cells[each.relation, each.predicted] = each.rows
        involved.update({each.relation: each.rows, each.predicted: each.rows})
    shown = dict(involved.most_common(MOST_RELATIONS))
    answers = [name for name in involved if name in shown]
    truths = [name for name in result.relations if name in shown]
    counts = np.array([[cells[truth, answer] for answer in answers] for truth in truths])
    shares = counts / [[result.relations[name].rows] for name in truths]

    side = 3.5 + 0.35 * len(answers)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of the true relation's rows", shrink=0.7)
    axes.set_xticks(range(len(answers)), map(_label, answers), rotation=90, parse_math=False)
    axes.set_yticks(range(len(truths)), map(_label, truths), parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    if len(involved) > len(shown):
        axes.set_title(f"The {len(shown)} most confused of {len(involved)}")
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", size=7, c=colour)
    _save(figure, path)


def _label(name: str | None) -> str:
    if name is None:
        return "(below min_score)"
    name = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in name)
    return name if len(name) <= NAME_CHARACTERS else f"{name[: NAME_CHARACTERS - 1]}…"


def _save(figure: Figure, path: Path) -> None:
    content = io.BytesIO()
    with warnings.catch_warnings():  # one for each character that the font lacks
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=path.suffix[1:].lower(), dpi=150)
    write_atomically(path, content.getvalue())
