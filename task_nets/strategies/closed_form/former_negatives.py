"""Finding a new relation's rows among the negatives from before it was in the schema."""

import torch
from torch import Tensor

from .kernel import Points

# The ridge of an earlier negative, whose label says little about a relation that nobody looked for.
DOUBT = 3.0
# With this vote for a new relation, it is taken to hold that relation's rows.
SUSPECT = 0.2


def still_negative(points: Points, earlier: Tensor, negative: Tensor, known: int) -> Tensor:
    """Which of the points that `earlier` marks get no vote for a relation past the `known` ones.

    The new batch's negatives, if it has any, and the known relations decide where its relations
    end. The earlier negatives have a say only where nothing else does.
    """
    weights = points.fit(negative, DOUBT * earlier)
    votes = points.votes(points.points[earlier], weights, centred=True)
    return (torch.amax(votes[:, known:], dim=1) < SUSPECT).cpu()
