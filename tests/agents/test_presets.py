import gymnasium as gym
import numpy as np
import pytest
import synthetic
from sb3_contrib import QRDQN
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from synthetic import REPLAY, same_tensors
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from continual_re.agents import (
    ALGORITHMS,
    Checkpoint,
    episodes_of,
    greedy_actions,
    learn_episodes,
    load_agent,
    make_agent,
    save_agent,
)
from continual_re.envs import Action, FlattenActions
from continual_re.task_nets import ModelError, RelationExtractor

TAGS = {
    "episode/reward",
    "episode/validation_accuracy",
    "loss/task_network",
    "loss/value",
    *(f"share_of_actions/{action.label}" for action in Action),
}


@pytest.fixture
def make(tiny):
    def make(tasks=3):
        data = synthetic.stream(tasks)
        return gym.make("ContinualRE-v0", data=data, recipe=REPLAY, encoder=tiny, reward="paper")

    return make


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_logs_the_same_tags_for_each_episode(make, tmp_path, name):
    agent = learn_episodes(make_agent(name, make(), tensorboard_log=str(tmp_path), seed=0), 3)
    agent.logger.close()
    events = EventAccumulator(str(tmp_path / f"{name}_1")).Reload()
    for tag in TAGS | (set() if name == "dqn" else {"loss/policy"}):
        assert [event.step for event in events.Scalars(tag)] == [2, 4, 6], tag
    texts = {tag.removesuffix("/text_summary") for tag in events.Tags()["tensors"]}
    assert texts == {"agent_settings", "best_architecture"}
    assert agent.num_timesteps == 6


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_resumed_agent_ends_like_an_unbroken_one(make, tmp_path, name):
    class Interrupt(BaseCallback):
        def _on_step(self):
            if self.num_timesteps == 5:
                raise KeyboardInterrupt
            return True

    unbroken = learn_episodes(make_agent(name, make(), seed=0), 4, [Checkpoint(tmp_path / "a")])
    with pytest.raises(KeyboardInterrupt):
        learn_episodes(make_agent(name, make(), seed=0), 4, [Checkpoint(tmp_path), Interrupt()])
    resumed = load_agent(tmp_path, make())
    assert len(episodes_of(resumed)) == 2
    learn_episodes(resumed, 4, [Checkpoint(tmp_path)])
    assert episodes_of(resumed) == episodes_of(unbroken)
    assert same_tensors(resumed.policy.state_dict(), unbroken.policy.state_dict())
    situation = [[0.1] * 8, [0.2] * 8], [[True] * 6] * 3
    assert greedy_actions(load_agent(tmp_path), *situation) == greedy_actions(unbroken, *situation)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_takes_episodes_of_one_step(make, name):
    agent = learn_episodes(make_agent(name, make(tasks=2), seed=0), 3)
    assert len(episodes_of(agent)) == 3
    assert all(weights.isfinite().all() for weights in agent.policy.parameters())


@pytest.mark.parametrize("vectorize", [DummyVecEnv, SubprocVecEnv])
def test_a_stock_algorithm_runs_on_vectorized_environments(tiny, task_files, tmp_path, vectorize):
    options = {"data": task_files, "recipe": REPLAY, "encoder": tiny}
    name = "continual_re.envs:ContinualRE-v0"
    envs = make_vec_env(name, 2, env_kwargs=options, vec_env_cls=vectorize)
    PPO("MlpPolicy", envs, n_steps=2, batch_size=4, device="cpu").learn(4)
    envs.env_method("save_model", tmp_path, indices=0)
    envs.close()
    assert len(RelationExtractor.load(tmp_path).relations) == 6


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_file_that_sb3_saved_opens_as_its_own_algorithm(make, tmp_path, name):
    agent = make_agent(name, make())
    agent.save(tmp_path / "saved")
    loaded = load_agent(tmp_path / "saved")
    assert type(loaded) is ALGORITHMS[name]
    assert same_tensors(loaded.policy.state_dict(), agent.policy.state_dict())


def test_an_algorithm_without_a_preset_learns_episodes_and_is_not_taken_for_another(make, tmp_path):
    agent = learn_episodes(QRDQN("MlpPolicy", FlattenActions(make()), train_freq=2), 2)
    assert len(episodes_of(agent)) == 2
    agent.save(tmp_path / "stock")
    save_agent(agent, tmp_path / "ours")
    for name in ("stock", "ours"):
        with pytest.raises(ModelError, match=r"\(QRDQN\) is none of"):
            load_agent(tmp_path / name)


def test_an_agent_keeps_the_normalization_that_it_was_trained_with(make, tmp_path):
    def choices(agent):
        return [greedy_actions(agent, [each], [[True] * 6] * 3) for each in observations]

    envs = VecNormalize(DummyVecEnv([make]))
    agent = learn_episodes(make_agent("a2c", envs, seed=0), 1)
    observations = np.random.default_rng(0).uniform(-1, 1, (20, 8))
    expected, _ = agent.predict(envs.normalize_obs(observations), deterministic=True)
    assert np.any(expected != agent.predict(observations, deterministic=True)[0])
    assert np.array_equal(choices(agent), expected)
    save_agent(agent, tmp_path)
    for env in (None, make(), VecNormalize(DummyVecEnv([make]))):
        loaded = load_agent(tmp_path, env)
        assert np.array_equal(choices(loaded), expected)
        save_agent(loaded, tmp_path)
    assert len(episodes_of(learn_episodes(loaded, 2))) == 2


def test_a_missing_agent_is_reported(tmp_path):
    with pytest.raises(ModelError, match="not a saved agent"):
        load_agent(tmp_path)


@pytest.mark.parametrize("name", ["a3c", "ppo"])
def test_under_a_budget_an_untrained_agent_makes_it_last(tiny, name):
    env = gym.make("ContinualRE-v0", data=synthetic.stream(), encoder=tiny, budget=0.25)
    actions, _ = make_agent(name, env, seed=0).predict(np.zeros((500, 15), np.float32))
    assert (actions == Action.PROTECT).mean() == pytest.approx(0.75, abs=0.05)
