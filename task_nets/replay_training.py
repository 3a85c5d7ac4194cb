"""Training on new and replayed features together, for recipes that keep statistics."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .network import DISCRIMINANT_WEIGHT, TaskNetwork
from .recipe import Recipe
from .replay import Replay
from .training import Effort, descend, rise_and_fall

# The most that one relation has in a batch.
ROWS_PER_RELATION = 8


def train_with_replay(
    network: TaskNetwork,
    replay: Replay,
    labels: Tensor,
    new_rows: dict[int, Tensor],
    recipe: Recipe,
    generator: torch.Generator,
) -> Effort:
    """Balanced batches over the relations in `labels`. `new_rows` are (rows, size) per label."""
    device = network.device
    replay = replay.of_labels(labels)
    each = min(ROWS_PER_RELATION, math.ceil(recipe.batch_size / len(labels)))
    targets = torch.arange(len(labels), device=device).repeat_interleave(each)
    new = [place for place, label in enumerate(labels.tolist()) if label in new_rows]
    real = [new_rows[int(labels[place])] for place in new]
    places = torch.tensor(new, device=device)
    sizes = torch.tensor([len(rows) for rows in real], device=device)[:, None]
    starts, pool = sizes.cumsum(dim=0) - sizes, torch.cat(real)

    def draw() -> Tensor:
        rows = replay.sample(each, generator)
        which, whether = torch.rand(2, len(new), each, generator=generator, device=device)
        picked = functional.embedding(starts + (which * sizes).long().minimum(sizes - 1), pool)
        drawn = rows.index_select(0, places)
        mixed = torch.where(whether[..., None] < recipe.real_share, picked, drawn)
        return rows.index_copy_(0, places, mixed).flatten(0, 1)

    def loss_of(rows: Tensor) -> Tensor:
        logits = network.logits(rows, DISCRIMINANT_WEIGHT / 2)
        return functional.cross_entropy(logits.index_select(1, labels), targets)

    batches = (draw() for _ in range(recipe.steps))
    loss = descend(network.rates(recipe), batches, loss_of, rise_and_fall(recipe.steps))
    return Effort(loss, network.arithmetic(recipe.steps * len(targets)))
