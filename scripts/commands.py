"""Each command's settings, which are also its options. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from tyro.conf import Positional

from ..corpora import CORPORA

Algorithm = Literal["a3c", "a2c", "ppo", "recurrent-ppo", "maskable-ppo", "trpo", "dqn"]
FixedPolicy = Literal["reload", "fuse", "reset", "random"]
RecipeName = Literal["fast", "search", "budget", "tuned", "paper"]
CorpusName = Literal[*CORPORA]
Study = Literal["baselines", "agent", "ablations", "memory", "controls"]
Timing = Literal["inference", "training", "episodes"]
Format = Literal[
    "jsonl", "json", "csv", "semeval", "fewrel", "tacred", "tacred-hf", "opennre", "markers"
]


@dataclass(frozen=True)
class Train:
    """Search with an agent, then build the final model. With no options, runs the demo."""

    env: str | None = None
    """An environment's id, such as ContinualRE-FewRel-v0 (default: ContinualRE-Demo-v0)."""
    data: tuple[Path, ...] = ()
    """Your own files, one task each, or one file whose relations are dealt into tasks."""
    format: Format | None = None
    """The files' layout (default: told from their content)."""
    algo: Literal[Algorithm, FixedPolicy] = "a3c"
    """An RL algorithm, or a fixed policy, which makes one pass."""
    episodes: int | None = None
    """Episodes of search (default: 60; the demo plays 100, and the budget environment 800)."""
    recipe: RecipeName | None = None
    """The environment's is search, which trains briefly. tuned and paper train BERT too."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    trainable_layers: int | None = None
    """Train this many of the encoder's top layers (default: the recipe's)."""
    set: tuple[str, ...] = ()
    """Other recipe settings, such as: --set steps=20 reward=paper."""
    n_envs: int = 1
    """Environments that run side by side, in subprocesses."""
    ray: str | None = None
    """A running Ray cluster's address, or auto. The environments then run there."""
    cost_weight: float = 0.0
    """Also reward saved multiply-adds; 0.05 values all of a step's at half a point."""
    budget: float | None = None
    """The share of always reloading's training that an episode may spend, such as 0.33."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    run: int = 0
    """The order of the tasks."""
    split: int = 0
    """Which rows are held out."""
    seed: int | None = None
    """Seeds the agent and the task networks (default: the run's number)."""
    out: Path | None = None
    """The run's folder (default: a new one under runs/)."""
    resume: bool = False
    """Go on from the run's last finished episode, with its settings. --episodes may grow."""
    overwrite: bool = False
    """Replace an earlier run in --out."""


@dataclass(frozen=True)
class Learn:
    """Teach a saved model the relations in some files."""

    model: Positional[Path]
    """The model's folder."""
    files: Positional[tuple[Path, ...]]
    """Labelled rows, learned as one batch."""
    new: bool = False
    """Create the model."""
    encoder: str | None = None
    """With --new, a hub name or a folder. Otherwise, where the model's encoder is now."""
    method: Literal["dcren", "increprotonet"] | None = None
    """With --new (default: dcren). increprotonet trains on its first batch, then only adds."""
    word_vectors: Path | None = None
    """With --method increprotonet, a GloVe text file in place of the encoder."""
    recipe: RecipeName | None = None
    """With --new (default: fast)."""
    trainable_layers: int | None = None
    """With --new: train this many of the encoder's top layers."""
    seed: int | None = None
    """With --new (default: 0)."""
    actions: str | None = None
    """For the top, middle and bottom block, such as reload,fuse,add."""
    agent: Path | None = None
    """A run's folder. Its agent's actions are kept if they do as well as the fixed ones."""
    check: Path | None = None
    """Labelled rows to score before and after."""
    max_drop: float | None = None
    """Refuse an update that loses more points on the --check rows of known relations."""
    format: Format | None = None
    """The files' layout (default: told from their content)."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


@dataclass(frozen=True, kw_only=True)
class UseModel:
    model: Positional[Path]
    """The model's folder."""
    file: Positional[Path]
    """The rows."""
    min_score: float = 0.0
    """The probability below which the relation is null."""
    format: Format | None = None
    """The file's layout (default: told from its content)."""
    encoder: str | None = None
    """Where the model's encoder is now, if it has moved."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


@dataclass(frozen=True, kw_only=True)
class Predict(UseModel):
    """Print one JSON line per row, in order, with its relation and score."""

    top_k: int = 1
    """Above 1, also list this many relations under "top"."""


@dataclass(frozen=True, kw_only=True)
class Evaluate(UseModel):
    """Score a model on labelled rows."""

    json: bool = False
    """Print JSON in place of a table."""


@dataclass(frozen=True)
class Forget:
    """Stop a model from predicting some relations. This does not erase what it learned of them."""

    model: Positional[Path]
    """The model's folder."""
    relations: Positional[tuple[str, ...]]
    """Their names."""
    encoder: str | None = None
    """Where the model's encoder is now, if it has moved."""


@dataclass(frozen=True)
class Undo:
    """Go back to a model's previous version. A second undo brings the update back."""

    model: Positional[Path]
    """The model's folder."""


@dataclass(frozen=True)
class Cache:
    """Show where the feature cache is, and its size."""

    clear: bool = False
    """Delete its entries."""


@dataclass(frozen=True)
class Continual:
    """Run DCREN's experiments, and test whether the agent earns its keep."""

    out: Path
    """Where the tables, the pictures and continual.json go. Finished passes there are reused."""
    corpora: tuple[CorpusName, ...] = ("fewrel", "tacred")  # pyright: ignore[reportInvalidTypeForm]
    """The controls run on the first, and its agent is tried on the others."""
    runs: int = 5
    """Task orders, from run 0."""
    studies: tuple[Study, ...] = get_args(Study)
    """What to run beside the recipe's fixed actions. Give none for those alone."""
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
    """fast freezes BERT, tuned trains its top layers, and paper all of it."""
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


@dataclass(frozen=True)
class Speed:
    """Time us beside transformers, and OpenVINO if it is installed, on the same sentences."""

    out: Path | None = None
    """Where speed.json goes."""
    env: str = "ContinualRE-FewRel-v0"
    """The environment whose sentences are used."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    parts: tuple[Timing, ...] = get_args(Timing)
    """episodes first encodes the whole corpus."""
    sentences: int = 512
    """How many to encode."""
    rounds: int = 2
    """The best of so many counts."""
    batches: int = 16
    """How many training steps to time."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


@dataclass(frozen=True)
class Scale:
    """Time learn and predict at the usual size, and at many times that."""

    out: Path
    """Where scale.json goes. Finished parts there are reused."""
    env: str = "ContinualRE-FewRel-v0"
    """The environment whose sentences and tasks are the usual size."""
    encoder: str = "google/bert_uncased_L-2_H-128_A-2"
    """A hub name or a folder."""
    rows: int = 50_000
    """The usual number to predict."""
    factor: int = 10
    """How many times the usual size."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
