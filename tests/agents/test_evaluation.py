import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from synthetic import BRIEF

from continual_re.agents import ALGORITHMS, evaluate_agent, make_agent, run_pass
from continual_re.agents.presets import suited
from continual_re.envs import Playthrough


@pytest.fixture
def demo(tiny):
    return lambda **options: gym.make(
        "ContinualRE-Demo-v0", recipe=BRIEF, encoder=tiny, seed_pool=1, **options
    )


def test_a_function_is_scored_on_test_rows_of_other_orders(demo):
    env = demo(run=1)
    passes = evaluate_agent(lambda observation: [2, 0, 5], env)
    assert len(passes) == 5
    for run, record in zip((0, 2), passes, strict=False):
        played = Playthrough(demo(run=run).unwrapped.scenario, run, splits=["test"])
        assert (
            record.accuracy_matrix == run_pass(played, "add,reload,protect").record.accuracy_matrix
        )
        assert record.test_accuracy[-1] == pytest.approx(np.mean(record.accuracy_matrix[-1]))
        assert None not in (record.forgetting, record.backward_transfer, record.forward_transfer)
    assert evaluate_agent("reset", env, [0])[0].forward_transfer == 0


def test_an_agent_sees_what_it_saw_in_training_under_vec_normalize(demo):
    envs = VecNormalize(DummyVecEnv([demo, demo]))
    agent = PPO("MlpPolicy", envs, n_steps=3, batch_size=6, device="cpu", seed=0).learn(12)
    mean = envs.obs_rms.mean.copy()
    passes = evaluate_agent(agent, envs, [1, 2, 3], forward_transfer=False)
    assert envs.training
    assert (envs.obs_rms.mean == mean).all()

    def decisions(observations):
        return agent.predict(np.array(observations), deterministic=True)[0].tolist()

    def normalizing(observation):
        return decisions(envs.normalize_obs(observation))

    assert passes == evaluate_agent(normalizing, demo(), [1, 2, 3], forward_transfer=False)
    assert passes == evaluate_agent(agent, demo(), [1, 2, 3], forward_transfer=False)
    assert passes != evaluate_agent(decisions, demo(), [1, 2, 3], forward_transfer=False)


def test_gymnasiums_normalizer_stands_still_too(demo):
    env = gym.wrappers.NormalizeObservation(demo())
    evaluate_agent("reload", env, [1], forward_transfer=False)
    assert (env.obs_rms.count < 1, env.update_running_mean) == (True, True)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_acts_as_in_a_pass_of_train(make, name):
    env = make(budget=0.5, seed_pool=1)
    agent = make_agent(name, env, seed=0)
    (record,) = evaluate_agent(agent, env, [0], forward_transfer=False)
    assert evaluate_agent(agent, suited(name, env), [0], forward_transfer=False) == [record]
    assert (
        record.actions
        == run_pass(Playthrough(env.unwrapped.scenario, 0, 0.5), agent).record.actions
    )


def test_sb3s_own_evaluation_is_repeatable_under_the_paper_reward(demo):
    env = Monitor(demo(reward="paper", eval_episodes=2))
    agent = make_agent("a3c", env, seed=0)
    first, second = (
        evaluate_policy(agent, env, 2, return_episode_rewards=True)[0] for _ in range(2)
    )
    assert first == second
    assert first[0] != first[1]
