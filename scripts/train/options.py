"""The options of `continual-re train`. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import Suppress

from ..choices import Algorithm, FixedPolicy, RecipeName
from ..models.options import Reading


@dataclass(frozen=True)
class Train(Reading):
    """Search with an agent, then build the final model. With no options, runs the demo."""

    env: str | None = None
    """An environment's id, such as ContinualRE-FewRel-v0 (default: ContinualRE-Demo-v0)."""
    data: tuple[Path, ...] = ()
    """Your own files, one task each, or one file whose relations are dealt into tasks."""
    negative: str | None = None
    """The files' label for no relation, if it is not a usual one such as no_relation."""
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
    """Replace an earlier run in --out, once this one has finished."""
    typed: Suppress[tuple[str, ...]] = ()
    """The options that the command line names, even where it gives their defaults."""
