"""Training on new and replayed features together, for recipes that keep statistics."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .hardware import autocast, compute_dtype, side_by_side
from .network import TaskNetwork
from .recipe import Recipe
from .replay import Replay
from .teacher import Teacher
from .training import Effort, descend, rise_and_fall

# A drill has about so many rows, but no more than the second number for each relation.
DRILL_ROWS, MOST_PER_RELATION = 40_000, 600
TEACHING_ROWS = 512
# A batch has at most so many rows for each relation.
ROWS_PER_RELATION = 8
# The recipe's steps are for a task of up to so many relations. A larger one gets more.
RELATIONS_PER_TASK = 8
# A row goes up to this share of the way toward another, since borders teach more than centres.
MIXING = 0.7
# The weight of the rows' own relations in their targets, beside the teacher's probabilities.
LABEL_SHARE = 0.25


@dataclass(frozen=True)
class Drill:
    """`rows`, (rows, size), and their `targets`, (rows, relations), over the relations in `labels`.

    `new` of those relations brought rows in this task.
    """

    rows: Tensor
    targets: Tensor
    labels: Tensor
    new: int

    @classmethod
    def of(
        cls,
        replay: Replay,
        teacher: Teacher,
        labels: Tensor,
        new_rows: dict[int, Tensor],
        real_share: float,
    ) -> "Drill":
        """Equally many rows for each of `labels`. `new_rows` are (rows, size) per label."""
        device = labels.device
        generator = torch.Generator(device).manual_seed(len(labels))
        each = min(MOST_PER_RELATION, DRILL_ROWS // len(labels))
        rows, count = replay.of_labels(labels).sample(each, generator), round(real_share * each)
        for drawn, label in zip(rows, labels.tolist(), strict=True):
            if (real := new_rows.get(label)) is not None:
                picked = torch.randperm(max(count, len(real)), generator=generator, device=device)
                drawn[:count] = real[picked[:count] % len(real)]

        rows = rows.flatten(0, 1)
        others = torch.randperm(len(rows), generator=generator, device=device)
        moves = MIXING * torch.rand(len(rows), 1, generator=generator, device=device)
        rows = rows.lerp(rows[others], moves)

        def taught(batch: Tensor) -> Tensor:
            with autocast(device):
                return teacher.logits(batch).index_select(1, labels).softmax(dim=1)

        targets = torch.cat(side_by_side(taught, rows.split(TEACHING_ROWS), device))
        own = torch.arange(len(rows), device=device)[:, None] // each
        targets.mul_(1 - LABEL_SHARE).scatter_add_(1, own, LABEL_SHARE * (1 - moves))
        targets.scatter_add_(1, own[others], LABEL_SHARE * moves)
        dtype = compute_dtype(device)
        return cls(rows.to(dtype), targets.to(dtype), labels, len(new_rows))


def train_on_drill(
    network: TaskNetwork, drill: Drill, recipe: Recipe, generator: torch.Generator
) -> Effort:
    size = min(recipe.batch_size, ROWS_PER_RELATION * len(drill.labels))
    steps = math.ceil(recipe.steps * max(1, drill.new / RELATIONS_PER_TASK))
    batches = torch.randint(
        len(drill.rows), (steps, size), generator=generator, device=network.device
    )

    def loss_of(batch: Tensor) -> Tensor:
        logits = network.logits(drill.rows.index_select(0, batch)).index_select(1, drill.labels)
        return functional.cross_entropy(logits, drill.targets.index_select(0, batch).float())

    loss = descend(network.rates(recipe), batches, loss_of, rise_and_fall(steps))
    return Effort(loss, network.arithmetic(steps * size))
