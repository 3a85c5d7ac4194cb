"""Support points: the means of small clusters of a relation's rows, which stand in for the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from ...tensors import Tensors
from ..statistics.summary import main_axes, unpooled

# No row's own features are kept, unless its relation has no others.
LEAST_ROWS = 3
CLUSTERING_AXES = 64
BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Support:
    """`points`, (k, width), in 16 bits on the host, of `sizes` rows each. Neighbours are alike."""

    points: Tensor
    sizes: Tensor
    _thinned: dict[int, Support] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    @classmethod
    def empty(cls, width: int) -> Support:
        return cls(torch.zeros(0, width, dtype=torch.float16), torch.zeros(0, dtype=torch.long))

    @classmethod
    def of(cls, features: Tensor, most: int) -> Support:
        return cls(features.half(), torch.ones(len(features), dtype=torch.long))._clustered(most)

    def joined(self, other: Support, most: int | None = None) -> Support:
        """These points, then the `other`'s. Past the `most`, or for a lone row, they are pooled."""
        both = Support(torch.cat([self.points, other.points]), torch.cat([self.sizes, other.sizes]))
        fits = most is None or (len(both.sizes) <= most and both.sizes.min() >= LEAST_ROWS)
        return both if fits else both._clustered(most or 1)

    def _clustered(self, most: int) -> Support:
        points, sizes = self.points, self.sizes
        count, owners = min(most, int(sizes.sum()) // LEAST_ROWS), torch.zeros_like(sizes)
        if count > 1:
            sample = points[:: 1 + len(points) // 512].float()
            axes = main_axes(sample - sample.mean(dim=0), CLUSTERING_AXES)
            places = torch.cat([block.float() @ axes.T for block in points.split(BLOCK_ROWS)])
            for number, members in enumerate(_bisected(places, sizes, count)):
                owners[members] = number
        return self._pooled(owners)

    def thinned(self, most: int) -> Support:
        """With neighbours joined, into at `most` so many points."""
        if (count := len(self.sizes)) > most and most not in self._thinned:
            self._thinned.clear()
            self._thinned[most] = self._pooled(torch.arange(count) * most // count)
        return self._thinned[most] if count > most else self

    def without(self, features: Tensor) -> Support:
        return Support(*unpooled(self.points, self.sizes, features))

    def taken(self, kept: Tensor) -> Support:
        return Support(self.points[kept], self.sizes[kept])

    def saved(self) -> Tensors:
        return {"points": self.points, "sizes": self.sizes}

    def _pooled(self, owners: Tensor) -> Support:
        sizes = owners.bincount(self.sizes).long()
        sums = torch.zeros(len(sizes), self.points.shape[1])
        for block in torch.arange(len(owners)).split(BLOCK_ROWS):
            sums.index_add_(0, owners[block], self.points[block] * self.sizes[block, None].float())
        return Support((sums / sizes[:, None]).half(), sizes)


def _bisected(places: Tensor, sizes: Tensor, count: int) -> Iterator[Tensor]:
    """Bisecting k-means on weighted `places`: the members of up to `count` clusters, in order."""
    pending = [(torch.arange(len(places)), count)]
    while pending:
        members, count = pending.pop()
        if count < 2 or len(members) < 2:
            yield members
            continue
        weights = sizes[members].float()
        centred = places[members] - weights @ places[members] / weights.sum()
        along = centred @ centred[centred.square().sum(dim=1).argmax()]
        for step in range(5):  # toward the main axis, then toward the line between two means
            pull = weights * (along if step < 3 else along > 0)
            along = centred @ functional.normalize(pull @ centred, dim=0)
        order, below = along.argsort(stable=True), float(weights[along <= 0].sum())
        passed = weights[order].cumsum(dim=0)
        total = float(passed[-1])
        first = min(max(round(count * below / total), 1), count - 1)
        wanted = min(max(below, first * LEAST_ROWS), total - (count - first) * LEAST_ROWS)
        cut = int((passed[:-1] - wanted).abs().argmin())
        left, right = float(passed[cut]), total - float(passed[cut])
        if min(left, right) < LEAST_ROWS:  # earlier points cannot be cut in two
            yield members
            continue
        pending.append((members[order[cut + 1 :]], min(count - first, int(right) // LEAST_ROWS)))
        pending.append((members[order[: cut + 1]], min(first, int(left) // LEAST_ROWS)))
