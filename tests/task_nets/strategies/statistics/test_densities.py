import torch

from continual_re.task_nets.encoders.projection import Projection
from continual_re.task_nets.strategies.feature_replay.replay import Replay
from continual_re.task_nets.strategies.feature_replay.statistics import Statistics
from continual_re.task_nets.strategies.feature_replay.subspace import fit_subspace
from continual_re.task_nets.strategies.feature_replay.teacher import Teacher


def test_relations_with_one_mean_are_told_apart_by_their_spread():
    features = torch.randn(3, 800, 16, generator=torch.Generator().manual_seed(0))
    for label in range(3):
        features[label, :, 3 * label : 3 * label + 3] *= 6
    statistics = Statistics.empty(16).extended(dict(enumerate(features[:, :400])), 10, 4)
    subspace = fit_subspace(statistics, 16, Projection(torch.zeros(16), torch.zeros(16, 0)))
    replay, means = Replay.of(statistics, subspace), subspace.project(statistics.means)
    teacher, unseen = Teacher.of(statistics, replay, means, 0), subspace.project(features[:, 400:])
    for label in range(3):
        assert (teacher.logits(unseen[label]).argmax(dim=1) == label).float().mean() > 0.9
    kept = teacher.kept([0, 2, 3]).logits(unseen[0])
    torch.testing.assert_close(kept, teacher.logits(unseen[0])[:, [0, 2]])
