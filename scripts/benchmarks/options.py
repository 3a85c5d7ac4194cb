"""The benchmarks' options. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from ..choices import Algorithm, CorpusName, RecipeName

UpdatePart = Literal["one-row-first", "five-rows", "scores", "processes"]
Study = Literal["baselines", "agent", "ablations", "memory", "controls"]


@dataclass(frozen=True)
class Continual:
    """Run DCREN's experiments, and test whether the agent earns its keep."""

    out: Path
    """Where the tables, the pictures and continual.json go. Finished passes there are reused."""
    corpora: tuple[CorpusName, ...] = ("fewrel", "tacred")  # pyright: ignore[reportInvalidTypeForm]
    """The controls run on the first, and its agent is tried on the others."""
    runs: int = 5
    """Task orders, from run 0."""
    studies: tuple[Study, ...] | None = None
    """What to run beside the recipe itself (default: all that suit it). Give none for it alone."""
    strategies: tuple[str, ...] = ()
    """More rows for the accuracy table: strategies by name, or your own as module:Class."""
    episodes: int = 100
    """Per search."""
    search_per_run: bool = False
    """Also search on each run's own order, and report those agents in Tables 1 and 2."""
    last_only: bool = False
    """Score test rows only after the last task, which saves time where layers train."""
    cost_weight: float = 0.05
    """The reward for saved multiply-adds, in the controls that have it."""
    recipe: RecipeName = "fast"
    """The studies of the agent need one with a funnel: search, budget or paper."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    set: tuple[str, ...] = ()
    """Recipe settings, such as: --set steps=20."""
    n_envs: int = 1
    """Environments of a search that run side by side; with --ray, passes too."""
    ray: str | None = None
    """A running Ray cluster's address, or auto. Searches and passes then run there."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


@dataclass(frozen=True)
class CompareAgents:
    """Train every algorithm over several seeds, and score it beside random and constant actions."""

    out: Path
    """Where the runs, the tables, the pictures and agents.json go. Finished parts are reused."""
    env: str = "ContinualRE-Demo-v0"
    """The environment's id."""
    algorithms: tuple[Algorithm, ...] = get_args(Algorithm)
    """Under a budget, a3c is also trained to see only the task's number and the budget."""
    episodes: int = 100
    """Per search."""
    seeds: int = 3
    """Searches per algorithm."""
    runs: int | None = None
    """Held-out task orders (default: 5) or drawn streams (default: 50). 0 gives curves alone."""
    recipe: RecipeName | None = None
    """The default is the environment's."""
    set: tuple[str, ...] = ()
    """Recipe settings, such as: --set steps=20."""
    budget: float | None = None
    """The share of always reloading's training that an episode may spend."""
    cut: tuple[int, int] | None = None
    """Keep only so many tasks, and so many rows of each relation in each split."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    workers: int = 1
    """Processes that play side by side, with one thread each."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


@dataclass(frozen=True)
class FewShot:
    """Run IncreProtoNet's protocol and the continual few-shot one on FewRel."""

    out: Path
    """Where few-shot.json and the pictures go. Finished parts there are reused."""
    relations: Path | None = None
    """A JSON file with the lists base, novel_validation and novel_test (default: seeded)."""
    stage: Literal["test", "validation"] = "test"
    """Which relations and rows to score. Tune on validation only."""
    methods: tuple[Literal["default", "increprotonet", "imprint"], ...] = (
        "default",
        "increprotonet",
        "imprint",
    )
    """increprotonet brings its ablations and the incremental ProtoNet with it."""
    episodes: int = 2000
    """Per method and number of shots."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    trainable_layers: int = 0
    """The encoder's top layers that IncreProtoNet's first phase trains."""
    set: tuple[str, ...] = ()
    """IncreProtoNet's settings, such as: --set epochs=3."""
    seed: int = 0
    """Seeds the relations, the training and the episodes."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


@dataclass(frozen=True)
class Updates:
    """Measure what teaching a saved model batch by batch costs in accuracy and in time."""

    out: Path
    """Where updates.json goes. Finished parts there are reused."""
    env: str = "ContinualRE-FewRel-v0"
    """The environment whose tasks are learned."""
    parts: tuple[UpdatePart, ...] = get_args(UpdatePart)
    """processes encodes the training rows again, without the cache."""
    batches: Path | None = None
    """Also learn this file, such as SemEval's training set, in four batches and in one."""
    only_batches: bool = False
    """Measure nothing else."""
    recipe: RecipeName = "fast"
    """fast freezes BERT, tuned trains its top layers, and paper all of it."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
