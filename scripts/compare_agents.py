"""`continual-re benchmark agents`: every algorithm beside the random policy."""

import math
from functools import partial
from statistics import fmean

import numpy as np
from rich.progress import Progress

from ..agents import ALGORITHMS, Episode, episodes_of
from ..envs import ContinualREEnv
from ..task_nets import BLOCKS, Action, SettingError
from .commands import CompareAgents
from .environments import encode, make_env, recipe_from
from .outputs import write_json
from .parts import Parts, parts_in
from .plots import plot_rewards
from .search import search, tensorboard
from .terminal import progress_bars, say, show_table


def compare_agents(settings: CompareAgents) -> None:
    if min(settings.episodes, settings.seeds) < 1:
        raise SettingError("--episodes and --seeds must be at least 1.")
    recipe = recipe_from("fast", settings.set)
    env = make_env(settings.env, recipe=recipe, encoder=settings.encoder, device=settings.device)
    described = {
        "env": settings.env,
        "encoder": env.course.learner.encoder.name,
        "set": list(settings.set),
        "episodes": settings.episodes,
    }
    rewards: dict[str, list[list[float]]] = {}
    with parts_in(settings.out, described) as parts, progress_bars() as bars:
        encode(env.course, bars)
        for name in ("random", *ALGORITHMS):
            rewards[name] = [
                parts.get(f"{name}-{seed}", partial(_rewards, name, env, seed, parts, bars))
                for seed in range(settings.seeds)
            ]
    window = math.ceil(settings.episodes / 5)
    final = {name: [fmean(run[-window:]) for run in runs] for name, runs in rewards.items()}
    write_json(settings.out / "agents.json", {"final_reward": final, "rewards": rewards})
    plot_rewards(rewards, window, settings.env, settings.out / "agents.png")
    show_table(
        f"Mean reward over the last {window} episodes",
        ("algorithm", "mean", *(f"seed {seed}" for seed in range(settings.seeds))),
        [(name, *(f"{v:+.3f}" for v in (fmean(runs), *runs))) for name, runs in final.items()],
    )
    say(f"The plot is {settings.out / 'agents.png'}. Curves: tensorboard --logdir {settings.out}")


def _rewards(
    name: str,
    env: ContinualREEnv,
    seed: int,
    parts: Parts,
    bars: Progress,
) -> list[float]:
    """One run's episode rewards. It is played only as far as it has not been."""
    folder, described = parts.folder / f"{name}-{seed}", parts.settings
    with tensorboard(folder, described | {"algo": name, "seed": seed}) as logger:
        if name != "random":
            agent = search(name, env, described["episodes"], folder, logger, bars, seed=seed)
            episodes = episodes_of(agent)
        else:
            env.reset(seed=seed)
            chance, episodes = np.random.default_rng(seed), []
            for number in bars.track(range(described["episodes"]), description=name):
                episodes.append(_random_episode(env, chance))
                episodes[-1].record(logger)
                logger.dump(step=number + 1)
    return [episode.reward for episode in episodes]


def _random_episode(env: ContinualREEnv, chance: np.random.Generator) -> Episode:
    env.reset()
    choices = chance.integers(len(Action), size=(env.episode_length, len(BLOCKS)))
    steps = [env.step(actions) for actions in choices]
    return Episode.of(sum(step[1] for step in steps), [step[4] for step in steps])
