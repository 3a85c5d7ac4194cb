"""Statistical replay: rows drawn from the relations' summaries, within the subspace."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ...encoders.projection import Projection
from .statistics import Statistics

NOISE_POOL = 8192
# The drawn rows' shared noise is only this much of the covariance's: the centroids and directions
# hold the rest.
NOISE_SHARE = 0.7
ADJUSTMENT = 16.0


def inflation(statistics: Statistics) -> float:
    """Future rows stray further than those that the subspace was fitted to, if those were few."""
    return min(2.0, 1 + 1.5 * statistics.scarcity)


def logit_adjustment(statistics: Statistics, negative: Tensor) -> Tensor:
    """Logits that make up for few rows, (relations,).

    Replayed rows fit a relation's summary better than its future rows will, by more the fewer
    rows it had. Without these, a relation with 20 rows is drowned by those with 400.

    The `negative` class is the exception. It has more rows because it is more common, so it
    starts level with the others, plus a quarter of the log of how many times as many it has.
    More would be too much for a class whose replayed rows already spread over all the others.
    """
    rows = statistics.rows.float()
    raised = ADJUSTMENT / inflation(statistics) ** 2 / rows.sqrt()
    if not negative.all():
        commonness = (rows[negative] / rows[~negative].mean()).log()
        raised[negative] = raised[~negative].median() + commonness / 4
    return raised


@dataclass(frozen=True)
class Replay:
    """Per relation, padded with zeros: `centroids` (k, size), their cumulative `shares` (k,) and
    `directions` (r, size). `noise`, (pool, size), stands for the shared covariance.
    """

    centroids: Tensor
    shares: Tensor
    directions: Tensor
    noise: Tensor

    @classmethod
    def of(cls, statistics: Statistics, subspace: Projection) -> "Replay":
        summaries, device = statistics.summaries, subspace.basis.device
        centroids = [subspace.project(each.centroids) for each in summaries]
        directions = [each.directions.to(device).float() @ subspace.basis for each in summaries]
        shares = pad_sequence([each.shares for each in summaries], batch_first=True).cumsum(dim=1)
        shape = (NOISE_POOL, subspace.basis.shape[1])
        noise = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        return cls(
            pad_sequence(centroids, batch_first=True),
            (shares / shares[:, -1:]).to(device),
            pad_sequence(directions, batch_first=True),
            (NOISE_SHARE * inflation(statistics) * noise).to(device),
        )

    def of_labels(self, labels: Tensor) -> "Replay":
        return Replay(
            self.centroids[labels], self.shares[labels], self.directions[labels], self.noise
        )

    def sample(self, rows: int, generator: torch.Generator) -> Tensor:
        """(relations, rows, size): a centroid, plus noise along the directions and shared noise."""
        shape, device = (len(self.shares), rows), self.shares.device
        chosen = torch.searchsorted(
            self.shares, torch.rand(shape, generator=generator, device=device)
        )
        chosen += self.centroids.shape[1] * torch.arange(shape[0], device=device)[:, None]
        centres = functional.embedding(chosen, self.centroids.flatten(0, 1))
        along = torch.randn(*shape, self.directions.shape[1], generator=generator, device=device)
        shared = torch.randint(len(self.noise), shape, generator=generator, device=device)
        return centres.add_(functional.embedding(shared, self.noise)).baddbmm_(
            along, self.directions
        )
