"""`continual-re benchmark continual`: which passes DCREN's experiments need, and playing them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from rich.progress import Progress

from ..agents import FIXED_POLICIES, episodes_of
from ..agents.checkpoint import AGENT_FILE
from ..envs import ENV_IDS, ContinualREEnv
from ..envs.environment import CORPORA, training_seeds
from ..task_nets import DEFAULT_ENCODER, FeatureCache, SettingError, load_encoder
from .cluster import Cluster, connected
from .commands import Continual
from .continual_report import Findings, report
from .environments import encode, recipe_from, vectorized
from .parts import Parts, parts_in
from .rivals import Rivals, Schedule
from .search import search, tensorboard
from .terminal import progress_bars
from .trials import Bench, Result, Trial

# The order of tasks, and the first seed, that searches use. No reported run has them.
SEARCH_RUN = 100
MEMORY_SIZES = (1, 5, 20)
NEED_AN_AGENT = {"agent", "ablations", "controls"}
# What may change between a benchmark and its continuation.
FREE = ("out", "corpora", "runs", "studies", "search_per_run", "device", "ray")


def continual(settings: Continual) -> None:
    if not 1 <= settings.runs <= SEARCH_RUN or min(settings.episodes, settings.n_envs) < 1:
        raise SettingError(f"--episodes, --n-envs and --runs (up to {SEARCH_RUN}) start at 1.")
    if not settings.corpora or not settings.cost_weight > 0:
        raise SettingError("Name at least one of --corpora, and a --cost-weight above 0.")
    if settings.last_only and "ablations" in settings.studies:
        raise SettingError("The ablations need every task's score. Change --studies.")
    recipe = recipe_from(settings.recipe, settings.set)
    searches = bool(NEED_AN_AGENT & set(settings.studies))
    runs = [*range(settings.runs), *[SEARCH_RUN] * searches]
    streams = {(name, run): CORPORA[name](run, 0) for name in settings.corpora for run in runs}
    encoder = load_encoder(settings.encoder or DEFAULT_ENCODER)
    bench = Bench(streams, encoder, recipe, settings.device, FeatureCache())
    fixed = {name: value for name, value in asdict(settings).items() if name not in FREE}
    fixed |= {"recipe": asdict(recipe), "encoder": encoder.digest}

    with (
        connected(settings.ray, settings.device) as cluster,
        parts_in(settings.out, fixed) as parts,
    ):
        with progress_bars() as bars:
            for name in settings.corpora:
                encode(bench.course(Trial(name, 0, 0, "", "validation")), bars)
            experiments = Experiments(settings, bench, parts, cluster, bars)
            findings = {name: experiments.findings(name) for name in settings.corpora}
        report(findings, parts.settings, recipe, settings.out)


@dataclass
class Experiments:
    settings: Continual
    bench: Bench
    parts: Parts
    cluster: Cluster | None
    bars: Progress

    def findings(self, corpus: str) -> Findings:
        settings, studies, found = self.settings, self.settings.studies, Findings()
        first = corpus == settings.corpora[0]
        fixed = Trial(corpus, 0, 0, self.bench.recipe.actions, last_only=settings.last_only)
        rows = {"fixed": fixed}
        if NEED_AN_AGENT & set(studies):
            agent, found.rewards["A3C"] = self._agent(corpus, SEARCH_RUN, 0.0)
            rows |= {"reload": replace(fixed, policy="reload"), "A3C": replace(fixed, policy=agent)}
        if "controls" in studies and first:
            rows |= self._controls(rows["A3C"], found)
        elif "controls" in studies:
            source = settings.corpora[0]
            agent, _ = self._agent(source, SEARCH_RUN, 0.0)
            rows[f"A3C from {source}"] = replace(fixed, policy=agent)

        trials = {}
        for run in range(settings.runs):
            own = dict(rows)
            if "A3C" in rows and settings.search_per_run:
                own["A3C per run"] = replace(fixed, policy=self._agent(corpus, run, 0.0)[0])
            if "ablations" in studies:
                for name in ("A3C per run" if settings.search_per_run else "A3C", "reload"):
                    own[f"{name}, fresh classifier"] = replace(
                        own[name], variant="fresh classifier"
                    )
            if "memory" in studies and run == 0:
                own |= {f"memory {size}": replace(fixed, memory=size) for size in MEMORY_SIZES}
            if "baselines" in studies:
                own["naive"] = replace(fixed, policy="reload", variant="naive")
            trials |= {(name, run): replace(each, run=run, seed=run) for name, each in own.items()}
        if "baselines" in studies:  # without an order of tasks, runs differ only in their seeds
            for run in range(settings.runs):
                trials["joint", run] = replace(fixed, seed=run, variant="joint")

        named = {f"{corpus}/run {run}/{name}": trial for (name, run), trial in trials.items()}
        for (name, _), result in zip(trials, self._play(named, corpus).values(), strict=True):
            found.passes.setdefault(name, []).append(result)
        return found

    def _controls(self, agent: Trial, found: Findings) -> dict[str, Trial]:
        """What the agent is held against, once for accuracy alone and once with the cost term."""
        settings, corpus = self.settings, agent.corpus
        frugal, found.rewards["A3C with cost"] = self._agent(
            corpus, SEARCH_RUN, settings.cost_weight
        )

        def play(jobs: Mapping[str, tuple[Schedule, int]]) -> dict[str, Result]:
            trials = {
                f"{corpus}/search/{name}": Trial(corpus, SEARCH_RUN, seed, schedule, "validation")
                for name, (schedule, seed) in jobs.items()
            }
            return dict(zip(jobs, self._play(trials, "rivals").values(), strict=True))

        rivals = Rivals(play, training_seeds(SEARCH_RUN))
        rows = {name: replace(agent, policy=name) for name in FIXED_POLICIES}
        for suffix, weight, policy in (
            ("", 0.0, agent.policy),
            (" with cost", settings.cost_weight, frugal),
        ):
            constant = rivals.best_constant(self.bench.recipe.actions, weight)
            schedule = rivals.best_random(settings.episodes, weight)
            found.constants[f"best constant{suffix}"] = constant
            rows |= {
                f"best constant{suffix}": replace(agent, policy=constant),
                f"random search{suffix}": replace(agent, policy=schedule),
                f"A3C{suffix}": replace(agent, policy=policy),
                f"A3C{suffix}, shuffled": replace(agent, policy=policy, variant="shuffled"),
            }
        found.effects = rivals.effects(settings.episodes)
        return rows

    def _agent(self, corpus: str, run: int, cost_weight: float) -> tuple[bytes, list[float]]:
        """A finished search's agent, and its episodes' rewards."""
        name = f"{corpus}-run-{run}{'-with-cost' if cost_weight else ''}"
        rewards = self.parts.get(name, partial(self._search, name, corpus, run, cost_weight))
        return (self.parts.folder / name / AGENT_FILE).read_bytes(), rewards

    def _search(self, name: str, corpus: str, run: int, cost_weight: float) -> list[float]:
        settings, bench, folder = self.settings, self.bench, self.parts.folder / name
        options: dict[str, Any] = {"run": run, "recipe": bench.recipe, "device": settings.device}
        options |= {"cost_weight": cost_weight, "encoder": bench.encoder.name}
        loaded = {"data": bench.streams[corpus, run], "encoder": bench.encoder}
        env = ContinualREEnv(**options | loaded)
        env.course = bench.course(Trial(corpus, run, run, "", "validation"))
        env_id = next(key for key, value in ENV_IDS.items() if value == corpus)
        envs = vectorized(env, env_id, options, "a3c", settings.n_envs, self.cluster)
        with tensorboard(folder, self.parts.settings | {"search": name}) as logger:
            agent = search("a3c", envs, settings.episodes, folder, logger, self.bars, seed=run)
        return [episode.reward for episode in episodes_of(agent)]

    def _play(self, trials: Mapping[str, Trial], title: str) -> dict[str, Result]:
        """Each trial's result, in their order. Those not yet finished are played."""
        waiting = {name: each for name, each in trials.items() if name not in self.parts.finished}
        results = ((name, self.bench(trial)) for name, trial in waiting.items())
        if self.cluster and waiting:
            shipped = replace(self.bench, cache=self.cluster.ship(self.bench.cache))
            results = self.cluster.each(shipped, waiting, self.settings.n_envs)
        bar = self.bars.add_task(f"passes: {title}", total=len(waiting))
        for name, result in results:
            self.parts.put(name, result)
            self.bars.advance(bar)
        self.bars.remove_task(bar)
        return {name: self.parts.finished[name] for name in trials}
