"""`continual-re benchmark agents`: every algorithm beside random actions and constant ones."""

import json
from dataclasses import asdict
from statistics import fmean
from typing import Any

from ....task_nets import SettingError
from ...environments import SEARCH_RUN, encode
from ...terminal import progress_bars
from ..options import CompareAgents
from ..parts import parts_in
from .jobs import BLIND, CONSTANTS, RANDOM, Jobs
from .report import Findings, report
from .workers import Workers, workers

# What may change between a benchmark and its continuation.
FREE = ("out", "algorithms", "seeds", "runs", "workers", "device")
# Every constant is screened on the searches' own episodes, and the best few play the held-out runs.
SCREENING_STREAMS, FINALISTS = 6, 6


def compare_agents(settings: CompareAgents) -> None:
    if min(settings.episodes, settings.seeds, settings.workers, *settings.cut or ()) < 1:
        raise SettingError("--episodes, --seeds, --workers and --cut must be at least 1.")
    if not 0 <= (settings.runs or 0) <= SEARCH_RUN or not settings.algorithms:
        raise SettingError(f"Name some --algorithms, and up to {SEARCH_RUN} --runs.")
    jobs = Jobs(settings)
    env, source = jobs.env, jobs.env.scenarios.source
    fixed = {name: value for name, value in asdict(settings).items() if name not in FREE}
    fixed |= {"recipe": env.recipe.settings(), "encoder": source.learner.encoder.digest}
    blind = [BLIND] * (env.budget is not None and "a3c" in settings.algorithms)
    searches = [(n, seed) for seed in range(settings.seeds) for n in (*settings.algorithms, *blind)]
    with (
        parts_in(settings.out, fixed) as parts,
        progress_bars() as bars,
        workers(jobs, parts, bars) as crew,
    ):
        encode(source, bars)
        played = [*searches, *((RANDOM, seed) for seed in range(settings.seeds))]
        rewards = crew.results("searches", {f"{n}-{s}": ("rewards", n, s) for n, s in played})
        findings = Findings(env.budget is not None)
        for (name, _), curve in zip(played, rewards.values(), strict=True):
            findings.rewards.setdefault(name, []).append(curve)
        runs = (50 if env.streams else 5) if settings.runs is None else settings.runs
        if runs:
            _hold_out(findings, crew, searches, runs)
    report(findings, jobs, settings.out)


def _hold_out(
    findings: Findings, crew: Workers, searches: list[tuple[str, int]], runs: int
) -> None:
    jobs, count = crew.jobs, SCREENING_STREAMS if crew.jobs.env.streams else 1
    screened = crew.results("constants", {each: ("screened", each, count) for each in CONSTANTS})
    finalists = sorted(CONSTANTS, key=lambda each: -screened[each])[:FINALISTS]
    policies: list[Any] = [*searches, *((name, None) for name in (RANDOM, "reload", *finalists))]
    calls = {f"run {r} of {json.dumps(policies)}": ("held_out", r, policies) for r in range(runs)}
    by_policy = zip(*crew.results("held-out runs", calls).values(), strict=True)
    for (name, _), passes in zip(policies, by_policy, strict=True):
        findings.passes.setdefault(name, []).append(list(passes))

    def validated(name: str) -> float:
        return fmean(jobs.score(each["validation_accuracy"]) for each in findings.passes[name][0])

    findings.finalists = sorted(finalists, key=validated, reverse=True)
