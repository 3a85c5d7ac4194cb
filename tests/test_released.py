"""Models and agents written by earlier releases, each beside the answers that it gave then."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from synthetic import REPLAY, VERBS, rows, stream

from continual_re.agents import episodes_of, greedy_actions, learn_episodes, load_agent
from continual_re.task_nets import IncreProtoNet, RelationExtractor

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    "folder", sorted(RELEASED.glob("format-*/*")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_a_released_model_answers_as_it_did_and_goes_on_learning(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "float32")
    method = IncreProtoNet if folder.name == "increprotonet" else RelationExtractor
    copy = shutil.copytree(folder, tmp_path / "model")
    model = method.load(copy, "cpu", RELEASED / "encoder")
    expected = json.loads((folder / "answers.json").read_text())
    answers = model.predict(rows(VERBS[:4], 3, seed=1))
    assert [each["relation"] for each in answers] == [relation for relation, _ in expected]
    scores = [score for _, score in expected]
    assert [each["score"] for each in answers] == pytest.approx(scores, abs=0.001)
    model.learn(rows(VERBS[4:6], 20))
    model.save(copy)
    assert method.load(copy).relations == tuple(VERBS[:6])


def test_a_released_agent_acts_as_it_did_and_goes_on_learning(tiny):
    folder = RELEASED / "agent-0.3.0"
    expected = json.loads((folder / "answers.json").read_text())
    agent = load_agent(
        folder, gym.make("ContinualRE-v0", data=stream(), recipe=REPLAY, encoder=tiny)
    )
    for step, actions in enumerate(expected["actions"], start=1):
        chosen = greedy_actions(agent, expected["observations"][:step], [[True] * 6] * 3)
        assert [action.label for action in chosen] == actions
    rewards = [episode.reward for episode in episodes_of(learn_episodes(agent, 13))]
    assert rewards[:-1] == expected["rewards"]


@pytest.mark.parametrize(
    "name, sentences", [("fast", 0), ("tuned", 3), ("paper", 3), ("fast-with-sentences", 3)]
)
def test_a_released_model_keeps_its_settings_and_its_funnel(name, sentences):
    folder = RELEASED / "format-3" / name
    saved = json.loads((folder / "model.json").read_text())["current"]["description"]["recipe"]
    recipe = RelationExtractor.load(folder, "cpu", RELEASED / "encoder").learner.recipe
    settings = json.loads(json.dumps(recipe.settings()))
    assert {
        key: saved.get(key) for key in settings if key not in ("strategy", "replay_rows", "mixing")
    }.items() <= settings.items()
    assert recipe.sentences_kept == sentences
    assert (recipe.has_funnel, recipe.input != "shared") == (True, True)
