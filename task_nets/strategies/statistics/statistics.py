"""A summary per relation, and one covariance for all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import torch
from torch import Tensor

from ...encoders.bert.kernels import inner
from ...tensors import Tensors, nested, within
from .summary import Summary, summarize, unpooled

# New rows that would add less than this share to the covariance's rows leave it as it is, so
# that adding a few examples to a large model costs next to nothing.
NEGLIGIBLE_SHARE = 0.005
SCARCITY_SHRINKAGE = 0.3
# The mean variance shrinks toward 1, the features' own, as if this many rows had shown that.
PRIOR_ROWS = 2
BLOCK_ROWS = 4096
# The scatter is symmetric, so only its lower half is summed, this many of its rows at a time.
BAND = 384
TRACE_SAMPLES = 16


@dataclass(frozen=True)
class Statistics:
    """`scatter`, (width, width), sums `freedom` squared deviations from the relations' means.

    Everything lives on the host, and is replaced instead of changed.
    """

    summaries: tuple[Summary, ...]
    scatter: Tensor
    freedom: int = 0
    _whitenings: dict[float, tuple[Tensor, float]] = field(
        default_factory=dict, compare=False, repr=False
    )

    @classmethod
    def empty(cls, width: int) -> Statistics:
        return cls((), torch.zeros(()).expand(width, width))

    @property
    def means(self) -> Tensor:
        """(relations, width)."""
        return torch.stack([summary.mean for summary in self.summaries])

    @property
    def rows(self) -> Tensor:
        """(relations,)."""
        return torch.tensor([summary.rows for summary in self.summaries])

    @property
    def scarcity(self) -> float:
        """Features per row: the higher, the less the covariance can be trusted."""
        return len(self.scatter) / max(self.freedom, 1)

    def extended(self, groups: Mapping[int, Tensor], centroids: int, directions: int) -> Statistics:
        """With each label's features, (rows, width), added. New labels count on from the last."""
        old = dict(enumerate(self.summaries))
        summaries = old | {
            label: summarize(features, old.get(label), centroids, directions)
            for label, features in groups.items()
        }
        ordered = tuple(summaries[label] for label in range(len(summaries)))
        added = sum(len(features) - (label not in old) for label, features in groups.items())
        if added <= NEGLIGIBLE_SHARE * self.freedom:
            return replace(self, summaries=ordered)
        blocks = (b for label, rows in groups.items() for b in _deviations(rows, old.get(label)))
        return Statistics(ordered, _with_squares(self.scatter, blocks), self.freedom + added)

    def without(self, label: int, features: Tensor) -> Statistics:
        """Without some rows of one relation. What they added to any covariance stays in it."""
        summaries, old = list(self.summaries), self.summaries[label]
        summaries[label] = Summary(*unpooled(old.centroids, old.sizes, features), old.directions)
        return replace(self, summaries=tuple(summaries))

    def kept(self, labels: Sequence[int]) -> Statistics:
        """Only these relations. What the others added to the covariance stays in it."""
        return replace(self, summaries=tuple(self.summaries[label] for label in labels))

    def factor(self, shrinkage: float) -> Tensor:
        """The Cholesky factor of the covariance, shrunk toward its mean variance.

        The shrinkage grows as rows get scarce, so that one or two rows cannot spoil a model.
        """
        covariance = self.scatter / max(self.freedom, 1)
        variance = (self.scatter.diagonal().mean() + PRIOR_ROWS) / (self.freedom + PRIOR_ROWS)
        covariance.diagonal().add_(variance * (shrinkage + SCARCITY_SHRINKAGE * self.scarcity))
        return torch.linalg.cholesky(covariance)

    def whitening(self, shrinkage: float) -> tuple[Tensor, float]:
        """`factor`, and the squared distance of a new row from its mean once whitened with it.

        Computed once for all the memories that share this covariance.
        """
        if shrinkage not in self._whitenings:
            factor, freedom = self.factor(shrinkage), max(self.freedom, 1)
            noise = torch.randn(
                len(factor), TRACE_SAMPLES, generator=torch.Generator().manual_seed(0)
            )
            noise = torch.linalg.solve_triangular(factor.T, noise, upper=True)
            trace = float((noise * (self.scatter @ noise)).sum()) / TRACE_SAMPLES / freedom
            # The rows that made the covariance fit it better than new ones will.
            self._whitenings[shrinkage] = factor, trace / max(1 - trace / freedom, 0.1)
        return self._whitenings[shrinkage]

    def saved(self) -> Tensors:
        parts = {f"summary.{label}": each.saved() for label, each in enumerate(self.summaries)}
        return nested(parts) | {"shared.scatter": self.scatter[_triangle(len(self.scatter))]}

    @classmethod
    def restored(cls, saved: Tensors, relations: int, width: int, freedom: int) -> Statistics:
        parts = (within(saved, f"summary.{label}") for label in range(relations))
        scatter = _from_triangle(saved["shared.scatter"], width)
        return cls(tuple(map(Summary.restored, parts)), scatter, freedom)


def _mirrored(scatter: Tensor) -> Tensor:
    """In place, with the bands above the diagonal's made equal to those below."""
    for start in range(BAND, len(scatter), BAND):
        scatter[:start, start : start + BAND] = scatter[start : start + BAND, :start].T
    return scatter


def _triangle(width: int) -> Tensor:
    """The scatter is symmetric, so only this half is stored."""
    return torch.ones(width, width, dtype=torch.bool).tril()


def _from_triangle(half: Tensor, width: int) -> Tensor:
    """Row by row, since masks and copies of the whole matrix would be felt in every command."""
    scatter = torch.empty(width, width)
    rows, values = scatter.numpy(), half.numpy()
    for row in range(width):
        start, band = row * (row + 1) // 2, row - row % BAND
        rows[row, : row + 1] = values[start : start + row + 1]
        rows[band:row, row] = rows[row, band:row]
    return _mirrored(scatter)


def _deviations(features: Tensor, earlier: Summary | None) -> Iterator[Tensor]:
    """Blocks of the rows whose squares a relation's new `features` add to the scatter."""
    mean = features.mean(dim=0, dtype=torch.float32)
    yield from (block - mean for block in features.split(BLOCK_ROWS))
    if earlier is not None:  # the old and the new rows each lie off their common mean
        yield (mean - earlier.mean)[None] / (1 / len(features) + 1 / earlier.rows) ** 0.5


def _with_squares(scatter: Tensor, blocks: Iterable[Tensor]) -> Tensor:
    """A new scatter. Thin blocks are joined, since each product passes over all of it."""
    scatter, pending = scatter.clone(), []
    for block in chain(blocks, [None]):
        if pending and (block is None or sum(map(len, pending)) + len(block) > BLOCK_ROWS):
            columns, pending = torch.cat(pending).T.contiguous(), []
            for start in range(0, len(scatter), BAND):
                band = slice(start, start + BAND)
                scatter[band, : band.stop] += inner(columns[band], columns[: band.stop])
        pending += [] if block is None else [block]
    return _mirrored(scatter)
