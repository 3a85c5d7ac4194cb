import gc
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import synthetic
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from synthetic import FAST, PAPER, TUNED, rows, same_tensors

from continual_re.corpora import DataError
from continual_re.envs import Action, Course, FlattenActions
from continual_re.envs.rewards import Baseline
from continual_re.task_nets import Knowledge, Learner, ModelError, RelationExtractor
from continual_re.task_nets.serialization import pack
from continual_re.task_nets.stack import Stack

RELOAD, BUSY = [Action.RELOAD] * 3, [Action.ADD, Action.RESET, Action.FUSE]


@pytest.fixture
def make(tiny):
    def make(data=None, recipe=FAST, **options):
        data = data or synthetic.stream()
        return gym.make("ContinualRE-v0", data=data, recipe=recipe, encoder=tiny, **options)

    return make


def play(env, actions=BUSY, seed=0):
    """The observation, reward, info and every stored tensor after each task."""
    observation, info = env.reset(seed=seed)
    reward, trace = None, []
    while True:
        trace.append((observation.tolist(), reward, info, pack(env.unwrapped._knowledge)[1]))
        if info["task"] == len(env.unwrapped.course):
            return trace
        observation, reward, _, _, info = env.step(actions)


def same(one, other):
    return [a[:3] == b[:3] and same_tensors(a[3], b[3]) for a, b in zip(one, other, strict=True)]


def with_rows(stream, task, split, change):
    tasks = list(stream.tasks)
    changed = tuple(change(example) for example in getattr(tasks[task], split))
    tasks[task] = replace(tasks[task], **{split: changed})
    return replace(stream, tasks=tuple(tasks))


def reworded(example):
    return replace(example, text=f"{example.text} and then york sued yorkshire")


@pytest.mark.parametrize("recipe", [FAST, PAPER], ids=["fast", "paper"])
def test_it_passes_both_checkers(make, recipe):
    env = make(recipe=recipe, render_mode="ansi", seed_pool=1)
    check_env(env.unwrapped)
    check_env_for_sb3(env.unwrapped)
    assert env.observation_space.shape == (8,)


@pytest.mark.parametrize("name", ["Demo", "FewRel", "TACRED"])
def test_each_corpus_has_an_environment(tiny, name):
    import os

    if name != "Demo" and "CONTINUAL_RE_DATA" not in os.environ:
        pytest.skip("CONTINUAL_RE_DATA is not set")
    env = gym.make(f"continual_re.envs:ContinualRE-{name}-v0", recipe=FAST, encoder=tiny)
    assert env.unwrapped.episode_length == (3 if name == "Demo" else 9)
    assert len(env.reset(seed=0)[1]["similarities"]) == (8 if name == "FewRel" else 4)


@pytest.mark.parametrize("recipe", [FAST, PAPER], ids=["fast", "paper"])
def test_test_rows_change_no_observation_reward_or_weight(make, recipe):
    changed = stream = synthetic.stream()
    for task in range(3):
        changed = with_rows(changed, task, "test", reworded)
    assert same(play(make(stream, recipe)), play(make(changed, recipe))) == [True] * 3


@pytest.mark.parametrize("recipe", [FAST, PAPER], ids=["fast", "paper"])
def test_a_later_tasks_rows_change_nothing_before_it(make, recipe):
    stream = synthetic.stream(tasks=4)
    changed = with_rows(with_rows(stream, 3, "train", reworded), 3, "validation", reworded)
    one, other = play(make(stream, recipe)), play(make(changed, recipe))
    # After task 3 only the observation differs, since it describes task 4.
    assert same(one, other) == [True, True, False, False]
    assert one[2][1] == other[2][1]
    assert same_tensors(one[2][3], other[2][3])


def test_always_reloading_gains_nothing_under_every_seed_of_the_pool(make):
    env = make()
    traces = [play(env, RELOAD, seed) for seed in range(8)]
    assert len({trace[0][2]["training_seed"] for trace in traces}) > 1
    assert {step[1] for trace in traces for step in trace[1:]} == {0.0}


def test_the_rewards_follow_their_formulas():
    baseline = Baseline.of([80.0], [1])
    assert baseline.gain(0, 82.0) == pytest.approx(0.2)
    assert baseline.paper(0, 84.0) == pytest.approx(0.4)
    assert baseline.paper(0, 78.0) == pytest.approx(-0.6)
    assert baseline.paper(0, 80.0) == pytest.approx(10 * (0.5 * 0.02 + 0.5 * -0.04))


def test_the_paper_rewards_history_restarts_on_a_seeded_reset(make, monkeypatch):
    def accuracy(course, knowledge, split):
        return 60.0 if knowledge.actions == tuple(BUSY) else 50.0

    monkeypatch.setattr(Course, "accuracy", accuracy)
    env = make(recipe=PAPER, seed_pool=1)
    first, second, third = ([s[1] for s in play(env, seed=seed)] for seed in (0, None, 0))
    assert first == third == [None, 1.0, 1.0]
    assert second == [None, 0.0, 0.0]


def test_masks_and_render_follow_the_architecture(make):
    env = make(render_mode="ansi")
    env.reset(seed=0)
    masks = env.get_wrapper_attr("action_masks")
    assert np.flatnonzero(~masks()).tolist() == [3, 9, 15]
    *_, info = env.step([Action.ADD, Action.REMOVE, Action.PROTECT])
    assert info["actions"] == ("add", "reload", "protect")
    assert np.flatnonzero(~masks()).tolist() == [9, 15]
    assert "top         24 -> 32 -> 32 (add)" in env.render()


def test_flattened_actions_and_masks_agree(make):
    env = FlattenActions(make())
    env.reset(seed=0)
    allowed = [Action.REMOVE not in env.action(number) for number in range(216)]
    assert env.action_masks().tolist() == allowed
    assert env.step(36 * 2 + 6 * 1 + 5)[4]["actions"] == ("add", "fuse", "protect")


def test_the_finished_model_outlives_reset_and_equals_learning_task_by_task(make, tiny):
    env = make(seed_pool=1)
    with pytest.raises(ModelError, match="No episode has finished"):
        env.unwrapped.trained_model()
    play(env)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(RELOAD)
    env.reset()
    model = RelationExtractor(tiny, FAST)
    for task in synthetic.stream().tasks:
        model.learn(task.train, BUSY)
    probe = rows(synthetic.VERBS[:6], 20, seed=1)
    one, other = (each.predict(probe) for each in (model, env.unwrapped.trained_model()))
    assert np.mean([a["relation"] == b["relation"] for a, b in zip(one, other, strict=True)]) > 0.95


@pytest.mark.parametrize("layers", [1, "all"])
def test_trainable_layers_change_in_a_step_and_frozen_ones_do_not(make, encoder, layers):
    env = make(recipe=PAPER, trainable_layers=layers, seed_pool=1)
    trace, learner = play(env), env.unwrapped.course.learner
    trained = [name for name in trace[0][3] if name.startswith("stack.")]
    assert len({name.split(".")[2] for name in trained if ".layers." in name}) == (
        4 if layers == "all" else 1
    )
    assert any("embeddings" in name for name in trained) == (layers == "all")
    assert not any(trace[1][3][name].equal(trace[0][3][name]) for name in trained)
    pretrained, used = (
        torch.nn.ModuleList([e.embeddings, *e.layers]).state_dict()
        for e in (encoder, learner.encoder)
    )
    assert same_tensors(pretrained, used)
    fresh = Learner(encoder, learner.recipe, learner.device, cache=None)
    one, other = (each.read(rows(["met"], 1)).inputs[0].tokens for each in (learner, fresh))
    assert one.equal(other)


def test_tuned_layers_change_in_each_step_and_are_tuned_once_for_all_episodes(make):
    env = make(recipe=TUNED, seed_pool=1)
    trace = play(env)
    name = "stack.layers.0.linear.up.weight"
    assert not trace[1][3][name].equal(trace[0][3][name])
    first = env.unwrapped.trained_model().knowledge.network
    play(env)
    assert env.unwrapped.trained_model().knowledge.network.stack is first.stack


def test_the_cost_term_pays_for_the_arithmetic_saved(make):
    def step(action, **options):
        env = make(seed_pool=1, **options)
        env.reset(seed=0)
        _, reward, *_, info = env.step([action] * 3)
        return reward, info["arithmetic"]

    (free, spent), (paid, _) = step(Action.PROTECT), step(Action.PROTECT, cost_weight=2)
    reward, usual = step(Action.RELOAD, cost_weight=2)
    assert reward == 0
    assert paid - free == pytest.approx(2 * (1 - spent / usual))
    assert spent < usual / 2


def test_a_worker_leaves_the_features_in_the_cache(make):
    env = make(seed_pool=1)
    play(env)
    assert not env.unwrapped.course._rows


def test_another_models_accuracy_is_not_taken_from_the_courses_projections(make, model):
    env = make(seed_pool=1)
    env.reset(seed=0)
    course = env.unwrapped.course
    held_out = course.rows(0, "validation")
    expected = 100 * model.knowledge.count_right(held_out) / len(held_out)
    assert course.accuracy(model.knowledge, "validation") == expected


def test_episodes_start_alike_and_leave_no_networks_behind(make):
    def networks():
        gc.collect()
        return sum(type(each) in (Knowledge, Stack) for each in gc.get_objects())

    env = make(recipe=PAPER, seed_pool=1)
    first, count = play(env), networks()
    for _ in range(3):
        assert same(play(env), first) == [True] * 3
    assert networks() <= count


def test_a_stream_without_decisions_or_rewards_is_refused(make):
    with pytest.raises(DataError, match="only one task"):
        make(synthetic.stream(tasks=1))
    with pytest.raises(DataError, match="no validation rows"):
        make(synthetic.stream(held_out=0))
