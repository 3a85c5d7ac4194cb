"""The options of `continual-re benchmark gpu`. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from ...choices import RecipeName

Part = Literal["features", "answers", "encoding", "training", "episodes"]


@dataclass(frozen=True)
class Gpu:
    """Check CUDA against the CPU, and time it beside transformers. Nothing is downloaded."""

    out: Path | None = None
    """Where gpu.json goes."""
    device: str = "cuda"
    """cuda or cuda:N."""
    parts: tuple[Part, ...] = get_args(Part)
    """features and answers are the checks, and the others the timings."""
    recipes: tuple[RecipeName, ...] = get_args(RecipeName)
    """Whose answers are checked."""
    rounds: int = 3
    """The best of so many counts."""
    small: bool = False
    """A tiny encoder and a few sentences, to try the command. Its timings mean nothing."""
