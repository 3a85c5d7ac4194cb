from dataclasses import dataclass

import pytest
from synthetic import REPLAY, VERBS, rows

from continual_re import RelationExtractor
from continual_re.task_nets import STRATEGIES, ModelError, get_recipe
from continual_re.task_nets.strategies.fine_tuning import FineTuning


def taught(tiny, strategy, **settings):
    model = RelationExtractor(tiny, get_recipe(REPLAY, strategy=strategy, **settings))
    for task in range(3):
        model.learn(rows(VERBS[2 * task : 2 * task + 2], 60))
    return model


@pytest.mark.parametrize(
    "strategy, settings",
    [
        ("nearest-mean", {}),
        ("centroid-replay", {}),
        ("experience-replay", {"epochs": 10, "learning_rate": 5e-3}),
    ],
)
def test_a_strategy_remembers_is_saved_whole_and_forgets_on_demand(
    tiny, tmp_path, strategy, settings
):
    model, unseen = taught(tiny, strategy, **settings), rows(VERBS[:2], 50, seed=1)
    assert model.evaluate(unseen).accuracy >= 60  # chance is 17
    model.save(tmp_path)
    loaded = RelationExtractor.load(tmp_path)
    assert loaded.predict(unseen) == model.predict(unseen)
    loaded.forget(VERBS[0])
    propose = (lambda *_: (0, 1, 2)) if loaded.learner.recipe.has_funnel else None
    loaded.learn(rows(VERBS[6:8], 30), propose=propose)
    assert loaded.relations == tuple(VERBS[1:8])
    assert loaded.evaluate(unseen[50:]).accuracy >= 50


def test_fine_tuning_forgets(tiny):
    model = taught(tiny, "fine-tuning", epochs=10)
    assert model.evaluate(rows(VERBS[:2], 50, seed=1)).accuracy < 10
    assert {a["relation"] for a in model.predict(rows(VERBS[:6], 5, seed=1))} <= set(VERBS[4:6])


def test_a_saved_model_never_has_its_strategy_imported(tiny, tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Own(FineTuning):
        extra: int = 1

    taught(tiny, Own, extra=2).save(tmp_path)
    assert RelationExtractor.load(tmp_path).learner.recipe.strategy == Own(extra=2)
    monkeypatch.delitem(STRATEGIES, Own.NAME)
    with pytest.raises(ModelError, match="import that class"):
        RelationExtractor.load(tmp_path)
