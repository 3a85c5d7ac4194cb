import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from continual_re.task_nets.strategies.closed_form.support import LEAST_ROWS, Support


def features(count, seed=0):
    return torch.randn(count, 8, generator=torch.Generator().manual_seed(seed))


@settings(max_examples=40)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=5), st.integers(1, 12))
def test_points_keep_the_rows_sum_and_never_stand_for_one_row_among_others(sizes, most):
    support, batches = Support.empty(8), [features(n, seed) for seed, n in enumerate(sizes)]
    for batch in batches:
        support = support.joined(Support.of(batch, most), most)
    assert len(support.sizes) <= most
    assert support.sizes.sum() == sum(sizes)
    assert support.sizes.min() >= min(LEAST_ROWS, sum(sizes))
    total = support.sizes.float() @ support.points.float()
    torch.testing.assert_close(total, torch.cat(batches).sum(dim=0), atol=0.1, rtol=0.01)


def test_clusters_that_lie_apart_get_points_of_their_own_and_thinning_joins_neighbours():
    centres = 10 * torch.eye(8)[:4]
    support = Support.of(centres.repeat(12, 1) + 0.1 * features(48), 8)
    for each in (support, support.thinned(4)):
        assert torch.cdist(each.points.float(), centres).amin(dim=1).max() < 0.5
    assert support.thinned(4).sizes.tolist() == [12] * 4


def test_rows_that_are_all_alike_make_finite_points():
    assert Support.of(torch.ones(30, 8), 5).points.eq(1).all()


def test_a_row_leaves_the_point_that_it_was_in():
    rows = torch.cat([features(4), features(4, seed=1) + 20])
    rest = Support.of(rows, 2).without(rows[:1])
    expected = torch.stack([rows[1:4].mean(dim=0), rows[4:].mean(dim=0)])
    assert torch.cdist(expected, rest.points.float()).amin(dim=1).max() < 0.05
