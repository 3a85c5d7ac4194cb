"""A table of results, and the same as CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from scipy import stats

from ...task_nets.files import write_atomically


class Estimate(NamedTuple):
    """A mean over runs, and if there are several, their standard deviation or an `interval`."""

    mean: float
    deviation: float | None = None
    decimals: int = 1

    @classmethod
    def of(cls, values: Iterable[float], decimals: int = 1) -> Estimate:
        values = list(values)
        return cls(fmean(values), stdev(values) if len(values) > 1 else None, decimals)

    @classmethod
    def interval(cls, values: Iterable[float], decimals: int = 2) -> Estimate:
        """With half of Student's 95% interval of the mean in place of the deviation."""
        values = list(map(float, values))
        mean, deviation, _ = cls.of(values)
        reach = stats.t.ppf(0.975, len(values) - 1) / len(values) ** 0.5
        return cls(mean, deviation and float(reach * deviation), decimals)

    def __str__(self) -> str:
        numbers = (number for number in (self.mean, self.deviation) if number is not None)
        # Adding 0 turns a rounded -0.0 into 0.0.
        return " ± ".join(f"{round(n, self.decimals) + 0:.{self.decimals}f}" for n in numbers)


type Cell = str | Estimate | None


@dataclass(frozen=True)
class Table:
    """Its words are the benchmark's own, or the names of classes and settings."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def cells(self) -> list[list[str]]:
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]

    def write(self, stem: Path) -> None:
        for suffix, text in (
            (".csv", self.csv()),
            (".md", self.markdown()),
            (".tex", self.latex()),
        ):
            write_atomically(stem.with_suffix(suffix), text.encode())

    def csv(self) -> str:
        """Unrounded, with the deviations in columns of their own."""
        spread = [
            any(isinstance(cell, Estimate) and cell.deviation is not None for cell in column)
            for column in zip(*self.rows, strict=True)
        ]

        def line(pairs: Iterable[Sequence[object]]) -> list[object]:
            return [v for pair, both in zip(pairs, spread, strict=True) for v in pair[: 1 + both]]

        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(line((name, f"{name} deviation") for name in self.header))
        for row in self.rows:
            writer.writerow(line(c if isinstance(c, Estimate) else (c, None) for c in row))
        return text.getvalue()

    def markdown(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *self.cells()]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def latex(self) -> str:
        def escaped(text: str) -> str:
            return re.sub("([%&_#])", r"\\\1", text).replace("±", r"$\pm$")

        head, *body = (" & ".join(map(escaped, r)) + r" \\" for r in [self.header, *self.cells()])
        columns = "l" + "r" * (len(self.header) - 1)
        return "\n".join(
            [
                rf"\begin{{table*}}\centering\caption{{{escaped(self.title)}}}",
                rf"\begin{{tabular}}{{{columns}}}\hline",
                rf"{head} \hline",
                *body,
                r"\hline\end{tabular}\end{table*}",
                "",
            ]
        )
