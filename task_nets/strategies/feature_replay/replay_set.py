"""The new and replayed features that the funnel trains on, and their targets."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ...hardware import autocast, compute_dtype, side_by_side
from ...network.task_network import TaskNetwork
from ...network.training import Effort, Rates, descend, rise_and_fall
from ..statistics.densities import Densities
from .replay import Replay

MOST_PER_RELATION = 600
TEACHING_ROWS = 512
# The weight of the rows' own relations in their targets, beside the teacher's probabilities.
LABEL_SHARE = 0.25


@dataclass(frozen=True)
class ReplaySet:
    """`rows`, (rows, size), and their `targets`, (rows, relations), for those in `labels`."""

    rows: Tensor
    targets: Tensor
    labels: Tensor

    @classmethod
    def of(
        cls,
        replay: Replay,
        teacher: Densities,
        labels: Tensor,
        new_rows: dict[int, Tensor],
        total: int,
        real_share: float,
        mixing: float,
    ) -> ReplaySet:
        """About `total` rows, equally many for each of `labels`. `new_rows` are (rows, size).

        Each goes up to `mixing` of the way toward another, since borders teach more than centres.
        """
        device = labels.device
        generator = torch.Generator(device).manual_seed(len(labels))
        each = min(MOST_PER_RELATION, max(1, total // len(labels)))
        rows, count = replay.of_labels(labels).sample(each, generator), round(real_share * each)
        for drawn, label in zip(rows, labels.tolist(), strict=True):
            if (real := new_rows.get(label)) is not None:
                picked = torch.randperm(max(count, len(real)), generator=generator, device=device)
                drawn[:count] = real[picked[:count] % len(real)]

        rows = rows.flatten(0, 1)
        others = torch.randperm(len(rows), generator=generator, device=device)
        moves = mixing * torch.rand(len(rows), 1, generator=generator, device=device)
        rows = rows.lerp(rows[others], moves)

        def taught(batch: Tensor) -> Tensor:
            with autocast(device):
                return teacher.logits(batch).index_select(1, labels).softmax(dim=1)

        targets = torch.cat(side_by_side(taught, rows.split(TEACHING_ROWS), device))
        own = torch.arange(len(rows), device=device)[:, None] // each
        targets.mul_(1 - LABEL_SHARE).scatter_add_(1, own, LABEL_SHARE * (1 - moves))
        targets.scatter_add_(1, own[others], LABEL_SHARE * moves)
        dtype = compute_dtype(device)
        return cls(rows.to(dtype), targets.to(dtype), labels)

    def teach(
        self, network: TaskNetwork, rates: Rates, steps: int, size: int, generator: torch.Generator
    ) -> Effort:
        """So many `steps`, each on a random batch of that `size`."""
        shape, device = (steps, size), network.device
        batches = torch.randint(len(self.rows), shape, generator=generator, device=device)

        def loss_of(batch: Tensor) -> Tensor:
            logits = network.logits(self.rows.index_select(0, batch)).index_select(1, self.labels)
            return functional.cross_entropy(logits, self.targets.index_select(0, batch).float())

        loss = descend(rates, batches, loss_of, rise_and_fall(steps))
        return Effort(loss, network.macs(steps * size))
