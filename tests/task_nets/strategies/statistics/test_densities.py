import torch

from continual_re.task_nets.strategies.statistics.densities import Densities
from continual_re.task_nets.strategies.statistics.statistics import Statistics
from continual_re.task_nets.strategies.statistics.subspace import fit_subspace


def test_relations_with_one_mean_are_told_apart_by_their_spread():
    features = torch.randn(3, 800, 16, generator=torch.Generator().manual_seed(0))
    for label in range(3):
        features[label, :, 3 * label : 3 * label + 3] *= 6
    statistics = Statistics.empty(16).extended(dict(enumerate(features[:, :400])), 10, 4)
    subspace = fit_subspace(statistics, 16, torch.device("cpu"))
    densities, unseen = Densities.of(statistics, subspace), subspace.project(features[:, 400:])
    for label in range(3):
        assert (densities.logits(unseen[label]).argmax(dim=1) == label).float().mean() > 0.9
    kept = densities.kept([0, 2, 3]).logits(unseen[0])
    torch.testing.assert_close(kept, densities.logits(unseen[0])[:, [0, 2]])
