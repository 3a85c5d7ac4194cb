"""How much a row looks like the rows of a relation at all, whatever the other relations are."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn import functional

from ...tensors import Tensors
from ..statistics.statistics import Statistics

# A whitened row's length is told from so many random directions.
SKETCH = 128
# The centre is the relations' mean, drawn toward the features' origin as if by so many more.
ORIGIN_RELATIONS = 3
# About nine in ten right answers have a higher whitened cosine than this, and a higher vote than
# this times a power of the relation's rows, up to so many.
LOW_COSINE, LOW_VOTE, VOTE_POWER, VOTE_ROWS = 0.19, 0.2, 0.2, 200


@dataclass(frozen=True)
class Novelty:
    """Seen from the `centre`, (width,), a row's product with one of the `means`, (relations,
    width), is its whitened length along that mean. That with the `sketch`, (width, k), is as
    long as the whole whitened row.
    """

    centre: Tensor
    means: Tensor
    sketch: Tensor

    @classmethod
    def fit(cls, statistics: Statistics, factor: Tensor, device: torch.device) -> Novelty:
        """`factor` is the covariance's Cholesky factor."""
        means = statistics.means
        centre = means.sum(dim=0) / (len(means) + ORIGIN_RELATIONS)
        whitened = functional.normalize(solve_triangular(factor, (means - centre).T, upper=False).T)
        noise = torch.randn(SKETCH, len(centre), generator=torch.Generator().manual_seed(0))
        both = solve_triangular(factor.T, torch.cat([whitened, noise / SKETCH**0.5]).T, upper=True)
        both = both.half().to(device)
        along, sketch = both[:, : len(means)].T, both[:, len(means) :]
        return cls(centre.to(device), along.contiguous(), sketch.contiguous())

    def familiarity(self, features: Tensor, votes: Tensor, rows: Tensor) -> Tensor:
        """Of each row with each relation, in the shape of the `votes`. `rows` are the relations'.

        It is about 1.6 for a relation's own rows, and mostly below 1 for untaught relations'.
        """
        seen = features - self.centre
        lengths = (seen @ self.sketch.float()).norm(dim=1, keepdim=True).clamp(min=1e-6)
        low_votes = LOW_VOTE * rows.clamp(max=VOTE_ROWS) ** VOTE_POWER
        return (seen @ self.means.T.float() / lengths / LOW_COSINE + votes / low_votes) / 2

    def saved(self) -> Tensors:
        return {"centre": self.centre, "means": self.means, "sketch": self.sketch}
