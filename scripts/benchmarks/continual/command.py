"""`continual-re benchmark continual`: which passes DCREN's experiments need, and playing them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, get_args

from rich.progress import Progress

from ....agents import episodes_of
from ....agents.checkpoint import AGENT_FILE
from ....corpora import CORPORA
from ....envs import ContinualREEnv, env_id
from ....envs.environment import training_seeds
from ....envs.rewards import Reward
from ....task_nets import DEFAULT_ENCODER, FeatureCache, SettingError, get_recipe, load_encoder
from ....task_nets.strategies.strategy import find_strategy
from ...cluster import Cluster, connected, own_device
from ...environments import SEARCH_RUN, allow_local_import, encode, recipe_option, vectorized
from ...terminal import progress_bars
from ...train.search import search, tensorboard
from ..options import Continual, Study
from ..parts import Parts, parts_in
from .findings import FIXED, JOINT, RELOAD, Findings, Kind, Row
from .jobs import Job, Player, Result, memory_setting
from .report import report
from .search_baselines import Schedule, SearchBaselines

BASELINES = ("fine-tuning", "experience-replay", "nearest-mean")
MEMORY_SIZES = (1, 5, 20)
NEED_AN_AGENT = {"agent", "ablations", "controls"}
# What may change between a benchmark and its continuation.
FREE = ("out", "corpora", "runs", "studies", "strategies", "search_per_run", "device", "ray")


def continual(settings: Continual) -> None:
    if not 1 <= settings.runs <= SEARCH_RUN or min(settings.episodes, settings.n_envs) < 1:
        raise SettingError(f"--episodes, --n-envs and --runs (up to {SEARCH_RUN}) start at 1.")
    if not settings.corpora or not settings.cost_weight > 0:
        raise SettingError("Name at least one of --corpora, and a --cost-weight above 0.")
    recipe = get_recipe(recipe_option(settings.recipe, settings.set))
    suited = tuple(
        each for each in get_args(Study) if recipe.has_funnel or each not in NEED_AN_AGENT
    )
    studies = suited if settings.studies is None else settings.studies
    if unsuited := set(studies) - set(suited):
        raise SettingError(
            f"The study {min(unsuited)} needs a funnel for the agent to build, and {recipe.name} "
            "has none. Add --recipe search."
        )
    if settings.last_only and "ablations" in studies:
        raise SettingError("The ablations need every task's score. Change --studies.")
    settings = replace(settings, studies=studies)
    for strategy in settings.strategies:
        allow_local_import(strategy)
        find_strategy(strategy)
    searches = bool(NEED_AN_AGENT & set(studies))
    runs = [*range(settings.runs), *[SEARCH_RUN] * searches]
    streams = {(name, run): CORPORA[name].load(run, 0) for name in settings.corpora for run in runs}
    encoder = load_encoder(settings.encoder or DEFAULT_ENCODER)
    device = settings.device if settings.ray is None else own_device(settings.device)
    player = Player(streams, encoder, recipe, device, FeatureCache())
    fixed = {name: value for name, value in asdict(settings).items() if name not in FREE}
    fixed |= {"recipe": recipe.settings(), "encoder": encoder.digest}

    with (
        connected(settings.ray, settings.device) as cluster,
        parts_in(settings.out, fixed) as parts,
    ):
        with progress_bars() as bars:
            for name in settings.corpora:
                encode(player.scenario(Job(name, 0, 0, "", "validation")), bars)
            experiments = Experiments(settings, player, parts, cluster, bars)
            findings = {name: experiments.findings(name) for name in settings.corpora}
        report(findings, parts.settings, recipe, settings.out)


@dataclass
class Experiments:
    settings: Continual
    player: Player
    parts: Parts
    cluster: Cluster | None
    bars: Progress

    def findings(self, corpus: str) -> Findings:
        settings, studies, found = self.settings, self.settings.studies or (), Findings()
        first = corpus == settings.corpora[0]
        fixed = Job(corpus, 0, 0, self.player.recipe.actions, last_only=settings.last_only)
        rows, searched = {FIXED: fixed}, Row(Kind.AGENT)
        if NEED_AN_AGENT & set(studies):
            agent, found.rewards[searched] = self._agent(corpus, SEARCH_RUN, 0.0)
            rows |= {
                RELOAD: replace(fixed, policy="reload"),
                searched: replace(fixed, policy=agent),
            }
        if "controls" in studies and first:
            rows |= self._controls(rows[searched], found)
        elif "controls" in studies:
            source = settings.corpora[0]
            agent, _ = self._agent(source, SEARCH_RUN, 0.0)
            rows[Row(Kind.AGENT, source=source)] = replace(fixed, policy=agent)
        for name in (*BASELINES * ("baselines" in studies), *settings.strategies):
            rows[Row(Kind.FIXED, strategy=name)] = replace(fixed, strategy=name)

        jobs: dict[tuple[Row, int], Job] = {}
        for run in range(settings.runs):
            own, ablated = dict(rows), searched
            if searched in rows and settings.search_per_run:
                ablated = Row(Kind.AGENT_PER_RUN)
                own[ablated] = replace(fixed, policy=self._agent(corpus, run, 0.0)[0])
            for row in (ablated, RELOAD) if "ablations" in studies else ():
                own[Row(row.kind, "fresh classifier")] = replace(
                    own[row], variant="fresh classifier"
                )
            if "memory" in studies and run == 0 and memory_setting(self.player.recipe):
                own |= {Row(Kind.FIXED, memory=n): replace(fixed, memory=n) for n in MEMORY_SIZES}
            # Those with the recipe's own scenario come first, so that it is prepared once.
            for row in sorted(own, key=lambda row: bool(row.strategy or row.memory)):
                jobs[row, run] = replace(own[row], run=run, seed=run)
        if "baselines" in studies:  # without an order of tasks, runs differ only in their seeds
            for run in range(settings.runs):
                jobs[JOINT, run] = replace(fixed, seed=run, variant="joint")

        named = {f"{corpus}/run {run}/{row.label}": each for (row, run), each in jobs.items()}
        for (row, _), result in zip(jobs, self._play(named, corpus).values(), strict=True):
            found.passes.setdefault(row, []).append(result)
        return found

    def _controls(self, agent: Job, found: Findings) -> dict[Row, Job]:
        """What the agent is held against, once for accuracy alone and once with the cost term."""
        settings, corpus, recipe = self.settings, agent.corpus, self.player.recipe
        frugal, rewards = self._agent(corpus, SEARCH_RUN, settings.cost_weight)
        found.rewards[Row(Kind.AGENT, with_cost=True)] = rewards

        def play(schedules: Mapping[str, tuple[Schedule, int]]) -> dict[str, Result]:
            jobs = {
                f"{corpus}/search/{name}": Job(corpus, SEARCH_RUN, seed, schedule, "validation")
                for name, (schedule, seed) in schedules.items()
            }
            return dict(zip(schedules, self._play(jobs, "search baselines").values(), strict=True))

        seeds = training_seeds(SEARCH_RUN)
        scenario = self.player.scenario(Job(corpus, SEARCH_RUN, 0, "", "validation"))
        reference = Reward(recipe.reward, settings.cost_weight, seeds).reference(scenario)
        baselines = SearchBaselines(play, seeds, recipe.reward, reference)
        plain = {Kind.FUSE: "fuse", Kind.RESET: "reset", Kind.RANDOM: "random"}
        rows = {Row(kind): replace(agent, policy=policy) for kind, policy in plain.items()}
        for weight, policy in ((0.0, agent.policy), (settings.cost_weight, frugal)):
            row = partial(Row, with_cost=bool(weight))
            constant = baselines.best_constant(recipe.actions, weight)
            schedule = baselines.best_random(settings.episodes, weight)
            found.constants[row(Kind.BEST_CONSTANT)] = constant
            rows |= {
                row(Kind.BEST_CONSTANT): replace(agent, policy=constant),
                row(Kind.RANDOM_SEARCH): replace(agent, policy=schedule),
                row(Kind.AGENT): replace(agent, policy=policy),
                row(Kind.AGENT, "shuffled"): replace(agent, policy=policy, variant="shuffled"),
            }
        found.effects = baselines.effects(settings.episodes)
        return rows

    def _agent(self, corpus: str, run: int, cost_weight: float) -> tuple[bytes, list[float]]:
        """A finished search's agent, and its episodes' rewards."""
        name = f"{corpus}-run-{run}{'-with-cost' if cost_weight else ''}"
        rewards = self.parts.get(name, partial(self._search, name, corpus, run, cost_weight))
        return (self.parts.folder / name / AGENT_FILE).read_bytes(), rewards

    def _search(self, name: str, corpus: str, run: int, cost_weight: float) -> list[float]:
        settings, player, folder = self.settings, self.player, self.parts.folder / name
        options: dict[str, Any] = {"run": run, "recipe": player.recipe, "device": settings.device}
        options |= {"cost_weight": cost_weight, "encoder": player.encoder.name}
        loaded = {"data": player.streams[corpus, run], "encoder": player.encoder}
        own: dict[str, Any] = options | loaded | {"device": player.device}
        env = ContinualREEnv(**own)
        env.scenarios.source = player.scenario(Job(corpus, run, run, "", "validation"))
        envs = vectorized(env, env_id(corpus), options, "a3c", settings.n_envs, self.cluster)
        with tensorboard(folder, self.parts.settings | {"search": name}) as logger:
            agent = search("a3c", envs, settings.episodes, folder, logger, self.bars, seed=run)
        return [episode.reward for episode in episodes_of(agent)]

    def _play(self, jobs: Mapping[str, Job], title: str) -> dict[str, Result]:
        """Each job's result, in their order. Those not yet finished are played."""
        waiting = {name: each for name, each in jobs.items() if name not in self.parts.finished}
        results = ((name, self.player(job)) for name, job in waiting.items())
        if self.cluster and waiting:
            cache = self.cluster.ship(self.player.cache)
            shipped = replace(self.player, device=self.settings.device, cache=cache)
            results = self.cluster.each(shipped, waiting, self.settings.n_envs)
        bar = self.bars.add_task(f"passes: {title}", total=len(waiting))
        for name, result in results:
            self.parts.put(name, result)
            self.bars.advance(bar)
        self.bars.remove_task(bar)
        return {name: self.parts.finished[name] for name in jobs}
