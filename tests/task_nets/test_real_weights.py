import pytest

from continual_re.corpora import load_demo
from continual_re.task_nets import RelationExtractor, get_recipe

pytestmark = pytest.mark.real_weights
SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"


@pytest.mark.parametrize(
    "recipe",
    [
        get_recipe("fast"),
        get_recipe("paper", widths=(128, 64, 64), learning_rate=5e-4, epochs=4, replay_epochs=6),
    ],
    ids=["fast", "paper"],
)
def test_a_pretrained_encoder_learns_the_demo_and_reloads_offline(recipe, tmp_path, monkeypatch):
    model, tasks = RelationExtractor(SMALL_BERT, recipe), load_demo().tasks[:2]
    for task in tasks:
        model.learn(task.train)
    model.save(tmp_path)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("used the network"))
    loaded = RelationExtractor.load(tmp_path)
    assert len(loaded.learner.encoder.revision) == 40
    # Chance is 12.5%.
    assert loaded.evaluate([row for task in tasks for row in task.validation]).accuracy > 42


@pytest.mark.parametrize("recipe, floor", [("fast", 78), ("tuned", 80)])
def test_the_default_encoder_keeps_its_accuracy_on_the_demo(recipe, floor):
    # Two tasks of 23 rows a relation, since layers are tuned only from 20 on.
    model, tasks = RelationExtractor(recipe=recipe), load_demo().tasks[:2]
    for task in tasks:
        model.learn(task.train + task.validation)
    # A floor leaves about three of the 56 rows for another machine's precision.
    assert model.evaluate([row for task in tasks for row in task.test]).accuracy >= floor
