"""What training a block costs, and what is done about one that cannot be paid for."""

from dataclasses import dataclass

from ..task_nets import BLOCKS, Action, Actions, TaskNetwork

ROUNDING = 1e-9


@dataclass(frozen=True)
class Prices:
    """Per block and action, its `cost`: the share of the network's weights that then train.

    So reloading every block of a network without added layers costs 1. Encoder layers that train
    with the funnel belong to its top block. The classifier is free.
    """

    costs: list[list[float]]

    @classmethod
    def of(cls, network: TaskNetwork) -> Prices:
        blocks, encoder = network.funnel.blocks, network.backbone.weights()
        whole = encoder + sum(block.active[0].weight.numel() for block in blocks)
        costs = [[0.0] * len(Action) for _ in BLOCKS]
        for position, block in enumerate(blocks):
            for action in Action:
                below = encoder * (position == 0 and action != Action.PROTECT)
                costs[position][action] = (below + block.weights(action)) / whole
        return cls(costs)

    def affordable(self, left: float) -> list[list[bool]]:
        return [[cost <= left + ROUNDING for cost in block] for block in self.costs]

    def paid(self, actions: Actions, left: float) -> tuple[Actions, float]:
        """From the top block down, `protect` replaces what is too dear. Also returns the sum."""
        taken, spent = [], 0.0
        for costs, action in zip(self.costs, actions, strict=True):
            taken.append(action if spent + costs[action] <= left + ROUNDING else Action.PROTECT)
            spent += costs[taken[-1]]
        return tuple(taken), spent
