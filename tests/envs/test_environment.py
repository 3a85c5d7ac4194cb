import gc
import os
from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np
import pytest
import synthetic
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3
from synthetic import BRIEF, PAPER, REPLAY, TUNED, rows, same_tensors

from continual_re.corpora import DataError, load_demo
from continual_re.envs import Action, FlattenActions, Playthrough, Scenario
from continual_re.envs.rewards import Reference
from continual_re.task_nets import (
    Learner,
    LearnerState,
    ModelError,
    RelationExtractor,
    SettingError,
    get_recipe,
)
from continual_re.task_nets.encoders.stack import Stack
from continual_re.task_nets.models.serialization import pack
from continual_re.task_nets.strategies.fine_tuning import FineTuning

RELOAD, BUSY = [Action.RELOAD] * 3, [Action.ADD, Action.RESET, Action.FUSE]


def play(env, actions=BUSY, seed=0, **options):
    """The observation, reward, info and every stored tensor after each task."""
    observation, info = env.reset(seed=seed, options=options)
    reward, trace = None, []
    while True:
        trace.append(
            (
                observation.tolist(),
                reward,
                info,
                pack(env.unwrapped.scenario.learner, env.unwrapped._current.state)[1],
            )
        )
        if info["task"] == len(env.unwrapped.scenario):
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


@pytest.mark.parametrize("recipe", [REPLAY, PAPER], ids=["fast", "paper"])
def test_it_passes_both_checkers(make, recipe):
    env = make(synthetic.stream(train=6), recipe, render_mode="ansi", seed_pool=1)
    check_env(env.unwrapped)
    check_env_for_sb3(env.unwrapped)
    assert env.observation_space.shape == (8,)


@pytest.mark.parametrize("name", ["Demo", "FewRel", "TACRED"])
def test_each_corpus_has_an_environment(tiny, name):
    if name != "Demo" and "CONTINUAL_RE_DATA" not in os.environ:
        pytest.skip("CONTINUAL_RE_DATA is not set")
    recipe = get_recipe(REPLAY, max_tokens=32)  # the tiny encoder spells real words by the letter
    env = gym.make(f"continual_re.envs:ContinualRE-{name}-v0", recipe=recipe, encoder=tiny)
    assert env.unwrapped.episode_length == (3 if name == "Demo" else 9)
    assert len(env.reset(seed=0)[1]["similarities"]) == (8 if name == "FewRel" else 4)


@pytest.mark.parametrize("recipe", [REPLAY, PAPER], ids=["fast", "paper"])
def test_test_rows_change_no_observation_reward_or_weight(make, recipe):
    changed = stream = synthetic.stream()
    for task in range(3):
        changed = with_rows(changed, task, "test", reworded)
    assert same(play(make(stream, recipe)), play(make(changed, recipe))) == [True] * 3


@pytest.mark.parametrize("recipe", [REPLAY, PAPER], ids=["fast", "paper"])
def test_a_later_tasks_rows_change_nothing_before_it(make, recipe):
    stream = synthetic.stream(tasks=4)
    changed = with_rows(with_rows(stream, 3, "train", reworded), 3, "validation", reworded)
    one, other = play(make(stream, recipe)), play(make(changed, recipe))
    # After task 3 only the observation differs, since it describes task 4.
    assert same(one, other) == [True, True, False, False]
    assert one[2][1] == other[2][1]
    assert same_tensors(one[2][3], other[2][3])


def test_always_reloading_gains_nothing_on_average_under_the_references_seeds(make):
    env = make(recipe=BRIEF)
    rewards = [
        [s[1] for s in play(env, RELOAD, training_seed=seed)[1:]] for seed in (0, 1000, 2000)
    ]
    assert np.any(rewards)
    assert np.mean(rewards, axis=0) == pytest.approx([0, 0])


def test_no_training_seed_comes_twice_and_so_no_first_observation(make):
    env = make()
    starts = [env.reset(seed=0 if episode == 0 else None) for episode in range(20)]
    assert len({info["training_seed"] for _, info in starts}) == 20
    assert len({observation.tobytes() for observation, _ in starts}) == 20


def test_a_run_option_changes_the_order_for_one_episode(tiny):
    def relations(env, **options):
        env.reset(seed=0, options=options)
        return env.unwrapped._current.state.relations

    env, other = (
        gym.make("ContinualRE-Demo-v0", recipe=REPLAY, encoder=tiny, run=r) for r in (0, 3)
    )
    assert relations(env) != relations(env, run=3) == relations(other)
    assert relations(env) == load_demo().tasks[0].relations
    with pytest.raises(SettingError, match=r"no option 'order'\. It has run"):
        env.reset(options={"order": 3})
    with pytest.raises(SettingError, match="run must be"):
        env.reset(options={"run": -1})


def test_the_default_recipe_is_search_and_a_dict_changes_it(make, tiny):
    assert make(recipe=None).unwrapped.recipe.name == "search"
    assert make(recipe={"steps": 3}).unwrapped.recipe.name == "search with steps=3"
    assert make(recipe={"name": "fast"}).unwrapped.recipe.name == "fast"
    demo = gym.make("ContinualRE-Demo-v0", encoder=tiny, recipe={"steps": 3}).unwrapped.recipe
    assert (demo.widths, demo.strategy.steps) == ((32, 32, 32), 3)


def test_a_reward_function_gets_each_steps_info_and_needs_no_reference_pass(make, monkeypatch):
    monkeypatch.setattr(Playthrough, "always", lambda *_: pytest.fail("played a reference"))
    trace = play(make(reward=lambda info: info["validation_accuracy"] - info["task"]))
    assert [s[1] for s in trace[1:]] == [
        s[2]["validation_accuracy"] - s[2]["task"] for s in trace[1:]
    ]


def test_work_prepared_from_one_memory_is_never_served_to_another(make):
    @dataclass(frozen=True)
    class Remembering(FineTuning):
        def prepare(self, featurizer, memory, rows, relations):
            return memory, rows

        def train(self, task):
            memory, rows = task.prepared
            assert memory is task.previous.memory
            learned = self._fitted(task, rows)
            return learned._replace(memory={"weight": learned.network.classifier.weight.detach()})

    env = make(recipe=get_recipe(REPLAY, strategy=Remembering), seed_pool=1)
    assert not any(same(play(env), play(env, RELOAD, seed=1)))


def test_the_rewards_follow_their_formulas():
    reference = Reference.of([80.0], [1])
    assert reference.gain(0, 82.0) == pytest.approx(0.2)
    assert reference.paper(0, 84.0) == pytest.approx(0.4)
    assert reference.paper(0, 78.0) == pytest.approx(-0.6)
    assert reference.paper(0, 80.0) == pytest.approx(10 * (0.5 * 0.02 + 0.5 * -0.04))


def test_the_paper_rewards_history_restarts_on_a_seeded_reset(make, monkeypatch):
    def accuracy(scenario, state, split):
        return [60.0 if state.actions == tuple(BUSY) else 50.0]

    monkeypatch.setattr(Scenario, "accuracies", accuracy)
    env = make(recipe=PAPER, seed_pool=1)
    first, second, third = ([s[1] for s in play(env, seed=seed)] for seed in (0, None, 0))
    assert first == third == [None, 1.0, 1.0]
    assert second == [None, 0.0, 0.0]
    env = make(recipe=PAPER, seed_pool=1, eval_episodes=1)
    assert [[s[1] for s in play(env, seed=None)] for _ in range(2)] == [first, first]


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
    play(env, training_seed=0)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(RELOAD)
    env.reset()
    model = RelationExtractor(tiny, REPLAY)
    for task in synthetic.stream().tasks:
        model.learn(task.train, BUSY)
    probe = rows(synthetic.VERBS[:6], 20, seed=1)
    one, other = (each.predict(probe) for each in (model, env.unwrapped.trained_model()))
    assert np.mean([a["relation"] == b["relation"] for a, b in zip(one, other, strict=True)]) > 0.95


@pytest.mark.parametrize("layers", [1, "all"])
def test_trainable_layers_change_in_a_step_and_frozen_ones_do_not(make, encoder, layers):
    env = make(recipe=PAPER, trainable_layers=layers, seed_pool=1)
    trace, learner = play(env), env.unwrapped.scenario.learner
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
    fresh = Learner.of(encoder, learner.recipe, learner.device, cache=None)
    one, other = (each.featurizer.read(rows(["met"], 1)).inputs[0] for each in (learner, fresh))
    assert one.ids.equal(other.ids) if layers == "all" else one.states.equal(other.states)


def test_tuned_layers_change_in_each_step_and_are_tuned_once_for_all_episodes(make):
    env = make(recipe=TUNED, seed_pool=1)
    trace = play(env)
    name = "stack.layers.0.linear.up.weight"
    assert not trace[1][3][name].equal(trace[0][3][name])
    first = env.unwrapped.trained_model().state.network
    play(env)
    assert env.unwrapped.trained_model().state.network.backbone is first.backbone


def test_the_cost_term_pays_for_the_arithmetic_saved(make):
    def step(action, **options):
        env = make(seed_pool=1, **options)
        env.reset(options={"training_seed": 0})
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
    assert not env.unwrapped.scenario._rows


def test_another_models_accuracy_is_not_taken_from_the_scenarios_projections(make, model):
    env = make(seed_pool=1)
    env.reset(seed=0)
    scenario = env.unwrapped.scenario
    held_out = scenario.rows(0, "validation")
    expected = 100 * model.state.count_right(held_out) / len(held_out)
    assert scenario.accuracies(model.state, "validation")[-1] == expected


def test_episodes_start_alike_and_leave_no_networks_behind(make):
    def networks():
        gc.collect()
        return sum(type(each) in (LearnerState, Stack) for each in gc.get_objects())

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
