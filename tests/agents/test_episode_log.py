import pytest
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from continual_re.agents import episodes_of, learn_episodes, make_agent


def test_rewards_are_the_environments_own_under_vec_normalize(make):
    envs = VecNormalize(DummyVecEnv([lambda: make(reward=lambda info: 10 * info["task"])]))
    agent = learn_episodes(make_agent("ppo", envs, seed=0), 3)
    assert [episode.reward for episode in episodes_of(agent)] == pytest.approx([50] * 3)


def test_its_curves_share_their_steps_with_an_eval_callbacks(make, tmp_path):
    check = EvalCallback(Monitor(make(eval_episodes=1)), n_eval_episodes=1, eval_freq=2, verbose=0)
    agent = make_agent("a3c", DummyVecEnv([make, make]), tensorboard_log=str(tmp_path))
    learn_episodes(agent, 4, [check]).logger.close()
    events = EventAccumulator(str(tmp_path / "a3c_1")).Reload()
    assert [event.step for event in events.Scalars("episode/reward")] == [2, 4, 6, 8]
    assert [event.step for event in events.Scalars("eval/mean_reward")] == [4, 8]
