import os

import gymnasium as gym
import numpy as np
import pytest
import synthetic
from gymnasium.utils.env_checker import check_env
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from synthetic import PAPER, REPLAY, same_tensors

from continual_re import RelationExtractor
from continual_re.corpora import DataError, load_demo
from continual_re.corpora.streams.uneven import UnevenStreams
from continual_re.envs import CONTEXT, Action, KeepContext, Playthrough, RepeatStreams, Scenario
from continual_re.task_nets import Learner, SettingError, get_recipe

RELOAD, PROTECT = [Action.RELOAD] * 3, [Action.PROTECT] * 3
# The matrices of REPLAY's blocks.
WEIGHTS = np.array([24 * 32, 32 * 24, 24 * 16])


@pytest.fixture
def drawn(tiny):
    def drawn(**options):
        options = {"streams": "train", "budget": 1 / 3, "recipe": {"steps": 2}} | options
        return gym.make("ContinualRE-Demo-v0", encoder=tiny, **options)

    return drawn


def context(observation):
    return dict(zip(CONTEXT, observation[8:].tolist(), strict=True))


def test_a_block_costs_its_share_of_the_weights_and_what_is_too_dear_is_protected(make):
    env = make(synthetic.stream(4), budget=0.5, seed_pool=1)
    assert env.reset(seed=0)[1]["budget_left"] == 1.5
    assert env.step(RELOAD)[4]["budget_left"] == pytest.approx(0.5)
    *_, info = env.step(RELOAD)
    assert info["actions"] == ("reload", "protect", "protect")
    assert info["budget_left"] == pytest.approx(0.5 - WEIGHTS[0] / WEIGHTS.sum())
    assert np.flatnonzero(env.unwrapped.action_masks()).tolist() == [5, 11, 17]


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(*[st.sampled_from(Action)] * 3), min_size=3, max_size=3), st.floats(0, 1))
def test_no_actions_train_more_weights_than_the_budget_allows(learner, schedule, budget):
    played, trained = Playthrough(Scenario(synthetic.stream(4), learner), 0, budget), 0
    played.learn()
    for actions in schedule:
        played.learn(actions)
        matrices = (p for p in played.state.network.funnel.parameters() if p.dim() == 2)
        trained += sum(each.numel() for each in matrices if each.requires_grad)
    assert trained / WEIGHTS.sum() == pytest.approx(sum(played.record.spent))
    assert sum(played.record.spent) <= 3 * budget + 1e-6


def test_the_context_follows_the_similarities(make):
    env = make(synthetic.stream(4), budget=0.5, seed_pool=1)
    env.reset(seed=0)
    observation, *_, info = env.step(PROTECT)
    assert context(observation) == pytest.approx(
        {
            "task": 2 / 4,
            "budget": 1,
            "relations": np.log(2) / np.log(100),
            "rows": np.log(20) / np.log(10_000),
            "new_share": 2 / 6,
            "stale_share": 4 / 6,
            "accuracy": info["validation_accuracy"] / 100,
        }
    )
    assert context(env.step(RELOAD)[0])["stale_share"] == pytest.approx(2 / 8)
    assert KeepContext(env).reset(seed=0)[0].tolist() == [0.25, 1]
    with pytest.raises(SettingError, match="needs a budget"):
        KeepContext(make())


def test_under_paper_the_encoder_trains_only_with_the_top_block(make):
    def encoder():
        return env.unwrapped._current.state.network.backbone.saved()

    env = make(recipe=PAPER, budget=0.5, seed_pool=1)
    env.reset(seed=0)
    before = encoder()
    *_, info = env.step([Action.PROTECT, Action.RELOAD, Action.PROTECT])
    assert same_tensors(encoder(), before)
    assert 0.95 < info["budget_left"] < 1
    env.step([Action.RELOAD, Action.PROTECT, Action.PROTECT])
    assert not same_tensors(encoder(), before)


def test_drawn_streams_pass_the_checker_and_the_seed_picks_the_stream(drawn):
    def relations(seed=None, **options):
        env.reset(seed=seed, options=options)
        return [task.relations for task in env.unwrapped._current.scenario.stream.tasks]

    env = drawn()
    check_env(env.unwrapped, skip_render_check=True)
    assert (env.observation_space.shape, env.unwrapped.episode_length) == ((15,), 9)
    assert relations(5) == relations(run=5) != relations(6)
    assert relations() != relations()


def test_train_and_test_streams_are_uneven_and_disjoint():
    streams = UnevenStreams(load_demo())
    train, test = (
        {tuple(task.relations for task in streams.draw(side, k).tasks) for k in range(200)}
        for side in ("train", "test")
    )
    assert len(train) == len(test) == 200
    assert not train & test
    assert {len(task) for tasks in train for task in tasks} == {1, 2, 4}
    assert all(
        len(tasks) == 10 and len(set(names := sum(tasks, ()))) == len(names) for tasks in train
    )
    with pytest.raises(DataError, match="need 13 relations"):
        UnevenStreams(synthetic.stream())


def test_the_margin_is_over_the_nearest_class_mean(make, encoder):
    env = make(reward="margin")
    env.reset(seed=0)
    _, reward, *_, info = env.step(RELOAD)
    learner = Learner.of(
        encoder, get_recipe(REPLAY, strategy="nearest-mean"), env.unwrapped.scenario.learner.device
    )
    nearest = Playthrough(Scenario(synthetic.stream(), learner), 0).always(Action.RELOAD).record
    assert reward == pytest.approx(
        (info["validation_accuracy"] - nearest.validation_accuracy[1]) / 10
    )


def test_a_drawn_streams_model_is_saved_with_its_projection(drawn, tmp_path):
    env = drawn(recipe=None, budget=1)
    env.reset(seed=0)
    *_, info = [env.step(RELOAD) for _ in range(9)][-1]
    env.unwrapped.save_model(tmp_path)
    held_out = [
        row for task in env.unwrapped._finished.scenario.stream.tasks for row in task.validation
    ]
    accuracy = RelationExtractor.load(tmp_path).evaluate(held_out).accuracy
    assert accuracy == pytest.approx(info["validation_accuracy"], abs=1)


@pytest.mark.skipif("CONTINUAL_RE_DATA" not in os.environ, reason="CONTINUAL_RE_DATA is not set")
def test_the_registered_id_draws_uneven_streams_from_fewrel(tiny):
    env = gym.make("ContinualRE-FewRel-Budget-v0", streams="test", encoder=tiny).unwrapped
    tasks = [task for k in range(5) for task in env.scenarios._streams.draw("test", k).tasks]
    assert {len(task.relations) for task in tasks} == {1, 2, 4, 8, 16}
    assert {len(task.train) / len(task.relations) for task in tasks} == {20, 100, 420}
    assert (env.recipe.name, env.budget) == ("budget", 1 / 3)


def test_a_stream_can_be_repeated_with_new_training_seeds(drawn):
    env = RepeatStreams(drawn(), times=2)
    infos = [env.reset(seed=seed)[1] for seed in (7, None, None, None, None, 8)]
    runs = [info["run"] for info in infos]
    assert runs[0] == runs[1] == 7 != runs[2] == runs[3] != runs[4] != runs[5] == 8
    assert len({info["training_seed"] for info in infos}) == 6


@pytest.mark.parametrize("episodes", [1, 2, 3])
def test_repeated_streams_go_on_alike_from_a_snapshot(drawn, episodes):
    env, resumed = RepeatStreams(drawn(), times=2), RepeatStreams(drawn(), times=2)
    *_, last = (env.reset(seed=None if episode else 7)[1] for episode in range(episodes))
    assert resumed.reset(options={"resume": env.snapshot()})[1] == last
    assert [resumed.reset()[1] for _ in range(2)] == [env.reset()[1] for _ in range(2)]
