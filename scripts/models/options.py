"""The options of the model commands. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from ..choices import Format, RecipeName


@dataclass(frozen=True, kw_only=True)
class Reading:
    format: Format | None = None  # pyright: ignore[reportInvalidTypeForm]
    """The files' layout (default: told from their content)."""
    encoding: str | None = None
    """The files' text encoding, such as cp1252 or utf-16 (default: UTF-8)."""
    columns: tuple[str, ...] = ()
    """Your names for our fields, such as: --columns text=Satz relation=Typ."""


@dataclass(frozen=True, kw_only=True)
class Learn(Reading):
    """Teach a saved model the relations in some files."""

    model: Positional[Path]
    """The model's folder."""
    files: Positional[tuple[Path, ...]]
    """Labelled rows or annotated documents, learned as one batch."""
    new: bool = False
    """Create the model."""
    negative: str | None = None
    """The label that means no relation, if it is none of the usual ones."""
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
    """Under search, budget or paper: for the three blocks, such as reload,fuse,add."""
    agent: Path | None = None
    """Under those recipes, a run's folder. Its agent's actions are kept if they do as well."""
    check: Path | None = None
    """Labelled rows to score before and after."""
    max_drop: float | None = None
    """Refuse an update that loses more micro-F1 on the --check rows of known relations."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


@dataclass(frozen=True, kw_only=True)
class UseModel(Reading):
    model: Positional[Path]
    """The model's folder."""
    file: Positional[Path]
    """The rows or documents, or - for standard input."""
    min_score: float = 0.0
    """The probability below which the relation is null."""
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
    """Print JSON in place of the tables."""
    curve: Path | None = None
    """Save a picture of precision and recall by threshold, as .png, .svg or .pdf."""
    confusions: Path | None = None
    """Save a picture of the confusion matrix."""


@dataclass(frozen=True)
class Info:
    """Show a model's relations with their rows and scores, its encoder and its history."""

    model: Positional[Path]
    """The model's folder."""
    json: bool = False
    """Print JSON in place of the tables."""


@dataclass(frozen=True)
class Rename:
    """Rename a relation, or merge it into another. undo takes either back."""

    model: Positional[Path]
    """The model's folder."""
    old: Positional[str]
    """The relation."""
    new: Positional[str]
    """Its new name, or the relation to merge it into."""
    encoder: str | None = None
    """Where the model's encoder is now, if it has moved."""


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
