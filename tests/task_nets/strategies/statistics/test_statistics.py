import pytest
import torch

from continual_re.task_nets.strategies.feature_replay.replay import Replay
from continual_re.task_nets.strategies.statistics.statistics import Statistics
from continual_re.task_nets.strategies.statistics.subspace import fit_subspace
from continual_re.task_nets.strategies.statistics.summary import summarize

CPU = torch.device("cpu")


def cloud(rows, seed=0, width=12):
    generator = torch.Generator().manual_seed(seed)
    centre = 3 * torch.randn(width, generator=generator)
    return (centre + torch.randn(rows, width, generator=generator)).half()


@pytest.mark.parametrize("rows", [1, 2, 9, 19, 25, 104, 3000])
def test_a_summary_is_bounded_and_each_centroid_stands_for_ten_rows(rows):
    summary = summarize(cloud(rows), None, centroids=10, directions=4)
    assert summary.rows == rows
    assert len(summary.centroids) <= 10
    assert len(summary.directions) == min(4, rows - 1)
    assert summary.sizes.min() >= min(10, rows)
    assert summary.centroids.dtype == summary.directions.dtype == torch.float16


def test_identical_rows_have_one_centroid_and_no_directions():
    summary = summarize(cloud(1).repeat(50, 1), None, centroids=10, directions=4)
    assert (summary.sizes.tolist(), len(summary.directions)) == ([50], 0)


def test_rows_in_two_batches_give_the_mean_and_scatter_of_one():
    rows, empty = torch.cat([cloud(60), cloud(40, seed=1)]), Statistics.empty(12)
    whole = empty.extended({0: rows}, 10, 32)
    parts = empty.extended({0: rows[:60]}, 10, 32).extended({0: rows[60:]}, 10, 32)
    assert parts.freedom == whole.freedom == 99
    torch.testing.assert_close(parts.means, whole.means, atol=0.01, rtol=0)
    torch.testing.assert_close(parts.scatter, whole.scatter, atol=1.0, rtol=0.01)


def test_replayed_rows_centre_on_their_own_relation():
    statistics = Statistics.empty(12).extended({0: cloud(200), 1: cloud(30, 1)}, 10, 32)
    subspace = fit_subspace(statistics, 8, CPU)
    drawn = Replay.of(statistics, subspace).sample(4000, torch.Generator().manual_seed(0))
    torch.testing.assert_close(drawn.mean(1), subspace.project(statistics.means), atol=0.2, rtol=0)


def test_a_new_subspace_faces_the_way_the_last_one_did():
    old = Statistics.empty(12).extended({0: cloud(200), 1: cloud(200, 1)}, 10, 32)
    first = fit_subspace(old, 12, CPU)
    second = fit_subspace(old.extended({2: cloud(200, 2)}, 10, 32), 12, CPU, first)
    assert torch.cosine_similarity(first.basis, second.basis, dim=0).min() > 0.95


@pytest.mark.parametrize("width", [12, 800])
def test_the_whole_scatter_comes_back_from_its_stored_half(width):
    statistics = Statistics.empty(width).extended({0: cloud(30, width=width)}, 10, 32)
    restored = Statistics.restored(statistics.saved(), 1, width, statistics.freedom)
    torch.testing.assert_close(restored.scatter, statistics.scatter)
