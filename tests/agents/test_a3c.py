import gymnasium as gym
import numpy as np
import pytest
import synthetic
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from synthetic import BRIEF

from continual_re.agents import A3C, episodes_of, evaluate_agent, learn_episodes, make_agent
from continual_re.task_nets import get_recipe

LOW, HIGH = np.full(8, 0.90, np.float32), np.full(8, 0.91, np.float32)
BEST = {False: [1, 4, 2], True: [5, 0, 3]}


class Toy(gym.Env):
    """The best action depends on an observation that barely moves, as cosines do."""

    observation_space = gym.spaces.Box(-1, 1, (8,), np.float32)
    action_space = gym.spaces.MultiDiscrete([6, 6, 6])
    episode_length = 5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.high = bool(self.np_random.integers(2))
        return (HIGH if self.high else LOW).copy()

    def step(self, action):
        reward, self.steps = 0.1 * float(np.sum(action == BEST[self.high])), self.steps + 1
        return self.observe(), reward, self.steps == self.episode_length, False, {}


@pytest.fixture(scope="module")
def agent():
    return A3C("MlpLstmPolicy", make_vec_env(Toy, 4), seed=0, device="cpu").learn(3000)


def greedy(agent):
    return [agent.predict(each, deterministic=True)[0].tolist() for each in (LOW, HIGH)]


def test_it_learns_actions_that_depend_on_the_observation(agent):
    assert greedy(agent) == [BEST[False], BEST[True]]
    assert len(episodes_of(agent)) == 600


def test_a_saved_agent_carries_its_observation_scaling(agent, tmp_path):
    agent.save(tmp_path / "agent")
    loaded = A3C.load(tmp_path / "agent", device="cpu")
    assert loaded.policy.features_extractor.running_mean[0] == pytest.approx(0.905, abs=0.002)
    assert greedy(loaded) == greedy(agent)


def test_each_action_is_conditioned_on_the_one_before(agent):
    distribution = agent.policy._get_action_dist_from_latent(torch.zeros(216, 64))
    every = torch.cartesian_prod(*[torch.arange(6)] * 3)
    assert distribution.log_prob(every).exp().sum().item() == pytest.approx(1, abs=1e-4)
    top, middle, _ = (law.probs for law in distribution.laws)
    assert top[0].allclose(top[36])
    assert not middle[0].allclose(middle[36])


def test_a_callback_can_stop_training():
    class Stop(BaseCallback):
        def _on_step(self):
            return self.num_timesteps < 7

    assert A3C("MlpLstmPolicy", Toy(), device="cpu").learn(100, Stop()).num_timesteps == 7


@pytest.mark.parametrize("name", ["batch_size", "n_epochs", "clip_range", "target_kl"])
def test_ppos_own_arguments_are_refused(name):
    with pytest.raises(TypeError, match=name):
        A3C("MlpLstmPolicy", Toy(), **{name: 2})


def test_it_learns_to_build_real_task_networks_from_their_accuracy_alone(make):
    recipe = get_recipe(
        BRIEF, widths=(32, 32, 32), steps=6, learning_rate=2e-2, classifier_learning_rate=3e-3
    )
    env = make(synthetic.stream(tasks=5, held_out=20), recipe)
    # One search's course turns on how the processor rounds, so three are averaged.
    agents = [learn_episodes(make_agent("a3c", env, seed=seed), 100) for seed in range(3)]
    rewards = np.array([[episode.reward for episode in episodes_of(agent)] for agent in agents])
    assert rewards[:, -20:].mean() > rewards[:, :20].mean() + 0.5

    def accuracy(policy):
        passes = evaluate_agent(policy, env, range(1, 11), forward_transfer=False)
        return np.mean([each.mean_accuracy for each in passes])

    assert np.mean([accuracy(agent) for agent in agents]) > accuracy("random") + 3


def test_compared_steps_leave_nothing_to_learn_from_what_all_episodes_share():
    class Indifferent(Toy):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, float(self.steps), *rest

    agent = A3C("MlpLstmPolicy", Indifferent(), n_steps=10, gamma=1, gae_lambda=1, compare_steps=5)
    agent.learn(10)
    assert np.abs(agent.rollout_buffer.advantages).max() < 1e-5 < agent.rollout_buffer.returns.min()
    with pytest.raises(ValueError, match="n_steps must be"):
        A3C("MlpLstmPolicy", Toy(), n_steps=7, compare_steps=5)
