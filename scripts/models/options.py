"""The options of the model commands. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from ..choices import Format, RecipeName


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
