"""Everything that is known after some tasks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..corpora import Example
from .actions import BLOCKS, Actions
from .exemplars import Exemplars
from .network import TaskNetwork
from .rows import Rows
from .statistics import Statistics


@dataclass(frozen=True)
class Knowledge:
    """Never changed once made, so episodes and models can share it.

    `loss`, `actions` and `arithmetic` (multiply-adds of training, not saved) are the last task's.
    It has no actions if it was the first to train, or if it trained nothing. `anchors` are the
    sentences that show how tuning moves the features.
    """

    relations: tuple[str, ...]
    network: TaskNetwork
    memory: Statistics | Exemplars
    tasks: int = 0
    loss: float = 0.0
    actions: Actions | None = None
    arithmetic: int = 0
    anchors: tuple[Example, ...] = ()

    @property
    def small(self) -> Tensor:
        """Which relations are scored by their prototypes alone, (relations,)."""
        if self.network.prototypes is None:
            return torch.zeros(len(self.relations), dtype=torch.bool)
        return self.network.prototypes.small.cpu()

    def count_right(self, rows: Rows) -> int:
        predicted = self.network.scores(rows.inputs).argmax(dim=1)
        return int((predicted == rows.labels(self.relations)).sum())

    def describe(self) -> str:
        """The architecture, a line per part."""
        network = self.network
        encoder = f"top {len(network.stack.layers)} layers train" if network.stack else "frozen"
        lines = [f"task {self.tasks}", f"encoder     {encoder}"]
        for position, block in enumerate(network.funnel.blocks):
            widths = [block.active[0].weight.shape[1], *[block.width] * block.depth]
            action = f" ({self.actions[position].label})" if self.actions else ""
            lines.append(f"{BLOCKS[position]:<12}{' -> '.join(map(str, widths))}{action}")
        lines.append(f"classifier  {network.classifier.weight.shape[1]} -> {len(self.relations)}")
        return "\n".join(lines)
