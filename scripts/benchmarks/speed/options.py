"""The options of the benchmarks that only time things. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Timing = Literal["inference", "inputs", "training", "episodes", "pairs", "startup"]


@dataclass(frozen=True)
class Speed:
    """Time us beside transformers, and OpenVINO if it is installed, on the same sentences."""

    out: Path | None = None
    """Where speed.json goes."""
    env: str = "ContinualRE-FewRel-v0"
    """The environment whose sentences are used."""
    encoder: str | None = None
    """A hub name or a folder (default: google-bert/bert-base-uncased)."""
    model: Path | None = None
    """A saved model, which pairs and startup time."""
    documents: Path | None = None
    """A file of documents, all of whose pairs the part pairs predicts."""
    parts: tuple[Timing, ...] = ()
    """By default, all that have their options. episodes first encodes the whole corpus."""
    sentences: int = 512
    """How many to encode, at most."""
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
