from dataclasses import replace

import torch
from synthetic import TUNED, VERBS, rows

from continual_re.task_nets import RelationExtractor
from continual_re.task_nets.network.task_network import features_of
from continual_re.task_nets.strategies.statistics import drift
from continual_re.task_nets.strategies.statistics.statistics import Statistics


def test_statistics_follow_a_linear_change_of_the_features(monkeypatch):
    monkeypatch.setattr(drift, "RIDGE", 1e-2)
    generator = torch.Generator().manual_seed(0)
    old, new = torch.randn(2, 400, 12, generator=generator)
    old += 1
    matrix = torch.randn(12, 4, generator=generator) / 4

    def changed(features):
        return torch.cat([features[:, :8], features[:, 8:] + features @ matrix + 3], dim=1)

    seen = torch.cat([old[:10], new])
    stored, expected = (Statistics.empty(12).extended({0: x}, 10, 4) for x in (old, changed(old)))
    moved = drift.Drift.fit(seen, changed(seen), anchors=10, moving=4).applied(stored)
    torch.testing.assert_close(moved.means, expected.means, atol=0.03, rtol=0)
    torch.testing.assert_close(moved.scatter / 400, expected.scatter / 400, atol=0.03, rtol=0)
    assert moved.scatter.equal(moved.scatter.T)


def test_an_old_relations_mean_stays_true_while_the_layers_move(tiny):
    model = RelationExtractor(tiny, replace(TUNED, tuning_rate=3e-3), device="cpu")
    old = rows(VERBS[:1], 60)
    model.learn(old + rows(VERBS[1:2], 60))
    stale = model.state.memory.statistics.means[0]
    model.learn(rows(VERBS[2:5], 60))
    true = (
        features_of(model.state.memory.backbone, model.learner.featurizer.read(old).inputs)
        .float()
        .mean(dim=0)
    )
    assert (model.state.memory.statistics.means[0] - true).norm() < 0.3 * (stale - true).norm()


def test_ten_anchors_are_kept_per_relation_and_forgotten_with_it(tiny):
    model = RelationExtractor(tiny, TUNED, device="cpu")
    model.learn(rows(VERBS[:3], 30))
    stack = model.state.network.backbone
    model.learn(rows(VERBS[2:3], 30, seed=1) + rows(VERBS[3:4], 4))
    assert model.state.network.backbone is stack  # one large relation has none to be told from
    model.forget(VERBS[0])
    kept = [anchor.relation for anchor in model.state.memory.anchors]
    assert kept == [VERBS[1]] * 10 + [VERBS[2]] * 10 + [VERBS[3]] * 4
    assert model.evaluate(rows(VERBS[1:3], 20, seed=2)).accuracy > 80
