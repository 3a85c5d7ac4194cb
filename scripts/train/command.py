"""`continual-re train`: search with an agent, score it beside fixed policies, and save a model."""

import math
import time
from importlib.metadata import version
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger

from ...agents import FIXED_POLICIES, episodes_of
from ...corpora import Stream, load_files
from ...envs import ContinualREEnv, Pass
from ...task_nets import DEFAULT_ENCODER, RECIPES
from ...task_nets.models import folder as model_folder
from ..cluster import connected, own_device
from ..environments import encode, make_env, recipe_option, vectorized
from ..models.commands import reading_options
from ..models.update_report import show_passed_over
from ..outputs import write_json
from ..terminal import progress_bars, say
from . import run_files, run_folder
from .estimate import duration, pass_seconds
from .final_passes import FinalPasses, Outcome
from .options import Train
from .report import plot_curve, report
from .run_files import CURVE_FILE, MODEL, PASSES, RESULTS_FILE, SUCCESSOR
from .search import search, tensorboard

PACKAGES = (
    "continual-re",
    "torch",
    "transformers",
    "gymnasium",
    "stable-baselines3",
    "sb3-contrib",
)
ESTIMATE_FROM_SECONDS = 600


def train(given: Train) -> None:
    started = time.monotonic()
    folder, settings = run_folder.resolve(given)
    env_id, episodes, seed = str(settings.env), int(settings.episodes or 0), int(settings.seed or 0)
    options = {
        "data": _stream(settings) if settings.data else None,
        "run": settings.run,
        "split": settings.split,
        "recipe": recipe_option(settings.recipe, settings.set),
        "trainable_layers": settings.trainable_layers,
        "encoder": settings.encoder or DEFAULT_ENCODER,
        "training_seed": seed,
        "device": settings.device if settings.ray is None else own_device(settings.device),
        "cost_weight": settings.cost_weight,
        "budget": settings.budget,
    }
    env = make_env(env_id, **options)
    source, learner = env.scenarios.source, env.scenarios.source.learner
    inputs = {"data": source.stream.fingerprint, "encoder": learner.encoder.digest}
    full_settings = run_folder.stored_form(settings) | {
        "recipe": {"name": env.recipe.name} | env.recipe.settings(),
        "encoder": learner.encoder.name,
        "encoder_revision": learner.encoder.revision,
        "device": str(learner.device),
        "precision": learner.featurizer.precision,
    }
    wrote = f"Wrote {folder / MODEL} and {folder / RESULTS_FILE}."

    with (
        connected(settings.ray, settings.device) as cluster,
        run_folder.claim(folder, settings, inputs) as work,
    ):
        if work is None:
            return say(wrote)
        say(f"Writing to {work}. Curves: tensorboard --logdir {folder.parent}")
        with tensorboard(work, full_settings) as logger, progress_bars() as bars:
            encode(source, bars)
            _announce(env, settings, episodes, seed)
            brief = _is_brief(settings, env)
            passes = FinalPasses(env.scenario, seed, env.budget, work / PASSES, bars)
            if settings.algo in FIXED_POLICIES:
                agent, outcome = None, passes.one(settings.algo, calibrated=not brief)
            else:
                envs = vectorized(env, env_id, options, settings.algo, settings.n_envs, cluster)
                agent = search(settings.algo, envs, episodes, work, logger, bars, seed=seed)
                outcome = passes.best_of(settings.algo, agent)
            outcome = passes.beside_fast(outcome, brief)
            _log(outcome.passes[outcome.policy], logger)

        successor, model = folder / SUCCESSOR, run_files.fresh_model_folder(folder)
        outcome.model.save(model)
        results = _results(outcome, settings.algo, agent)
        plot_curve(results["episode_rewards"], settings.algo, successor / CURVE_FILE)
        results |= {
            "settings": full_settings,
            "versions": {name: version(name) for name in PACKAGES},
            "data_fingerprint": inputs["data"],
            "model_id": model_folder.current_id(model),
            "checksums": run_files.checksums(work, successor),
            "seconds": round(time.monotonic() - started, 1),
        }
        write_json(successor / RESULTS_FILE, results)
        run_files.install(folder)
    report(outcome, settings.algo, results["episode_rewards"])
    say(wrote)


def _stream(settings: Train) -> Stream:
    reading, negative = reading_options(settings), settings.negative
    stream = load_files(settings.data, settings.run, settings.split, negative=negative, **reading)
    show_passed_over(reading["skipped"])
    return stream


def _is_brief(settings: Train, env: ContinualREEnv) -> bool:
    """Whether the recipe is one that is made for an agent, and trains too little to be kept."""
    base = RECIPES[settings.recipe or run_folder.default_recipe(str(settings.env))]
    same = type(env.recipe.strategy) is type(base.strategy)
    return same and base in (RECIPES["search"], RECIPES["budget"])


def _announce(env: ContinualREEnv, settings: Train, episodes: int, seed: int) -> None:
    scenario = env.scenario.final
    passes = 1 + (scenario.refit and not _is_brief(settings, env))  # the second one calibrates
    if settings.algo not in FIXED_POLICIES:
        if not env.recipe.has_funnel:
            say(f"The recipe {env.recipe.name} has no funnel, so actions change nothing.")
        scenario, rounds = env.scenario, math.ceil(episodes / settings.n_envs)
        # Workers share a CPU's cores, so only GPUs or a cluster save time.
        sharing = 1 if settings.ray or scenario.learner.device.type != "cpu" else settings.n_envs
        passes = (rounds + len(env.reward.seeds)) * sharing + 1 + len(FIXED_POLICIES)
    each = pass_seconds(scenario, seed)
    total = each * passes + len(scenario) * scenario.preparation_seconds  # only task 1's so far
    if total >= ESTIMATE_FROM_SECONDS:
        detail = f" ({passes} passes of {duration(each)})" if passes > 1 and each >= 120 else ""
        say(f"Estimate for the whole run on this hardware: {duration(total)}{detail}.")


def _results(outcome: Outcome, algo: str, agent: BaseAlgorithm | None) -> dict[str, Any]:
    scores = {policy: record.scores() for policy, record in outcome.passes.items()}
    return {
        "policy": outcome.policy,
        **scores[outcome.policy],
        "agent_test_accuracy": scores[algo]["test_accuracy"] if agent else None,
        "policies": scores,
        "episode_rewards": [episode.reward for episode in episodes_of(agent)] if agent else [],
    }


def _log(record: Pass, logger: Logger) -> None:
    for split in ("validation", "test"):
        for task, accuracy in enumerate(getattr(record, f"{split}_accuracy"), start=1):
            if accuracy is not None:
                logger.record(f"final_by_task/{split}_accuracy", accuracy)
                logger.dump(step=task)
