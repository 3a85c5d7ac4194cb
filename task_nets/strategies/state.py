"""Everything that is known after some tasks."""

from dataclasses import dataclass
from typing import Any

from ..encoders.rows import Rows
from ..network.actions import BLOCKS, Actions
from ..network.task_network import TaskNetwork


@dataclass(frozen=True)
class LearnerState:
    """Never changed once made, so episodes and models can share it.

    `memory` is whatever the strategy keeps. `loss`, `actions` and `macs` (multiply-adds of
    training, not saved) are the last task's. It has no actions if it was the first to train, or
    if it trained nothing.
    """

    relations: tuple[str, ...]
    network: TaskNetwork
    memory: Any
    tasks: int = 0
    loss: float = 0.0
    actions: Actions | None = None
    macs: int = 0

    def count_right(self, rows: Rows) -> int:
        predicted = self.network.scores(rows.inputs).argmax(dim=1)
        return int((predicted == rows.labels(self.relations)).sum())

    def describe(self) -> str:
        """The architecture, a line per part."""
        network = self.network
        lines = [f"task {self.tasks}", f"encoder     {network.backbone.describe()}"]
        for position, block in enumerate(network.funnel.blocks):
            widths = [block.active[0].weight.shape[1], *[block.width] * block.depth]
            action = f" ({self.actions[position].label})" if self.actions else ""
            lines.append(f"{BLOCKS[position]:<12}{' -> '.join(map(str, widths))}{action}")
        source = network.funnel.width or "closed form"
        lines.append(f"classifier  {source} -> {len(self.relations)}")
        return "\n".join(lines)
