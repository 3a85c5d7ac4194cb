"""A3C, presets for other algorithms, and the fixed policies that they are measured against."""

from .a3c import A3C
from .checkpoint import Checkpoint, load_agent, save_agent
from .episode_log import Episode, EpisodeLog, episodes_of
from .evaluation import evaluate_agent
from .passes import FIXED_POLICIES, greedy_actions, run_pass
from .policy import AutoregressiveLstmPolicy
from .presets import ALGORITHMS, learn_episodes, make_agent, make_envs, preset
from .scaling import Standardize

__all__ = [
    "A3C",
    "ALGORITHMS",
    "FIXED_POLICIES",
    "AutoregressiveLstmPolicy",
    "Checkpoint",
    "Episode",
    "EpisodeLog",
    "Standardize",
    "episodes_of",
    "evaluate_agent",
    "greedy_actions",
    "learn_episodes",
    "load_agent",
    "make_agent",
    "make_envs",
    "preset",
    "run_pass",
    "save_agent",
]
