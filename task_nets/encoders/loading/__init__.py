"""Loading a pretrained encoder, by hub name or from a folder."""

from functools import partial
from pathlib import Path
from typing import Any

from ...errors import EncoderError
from .encoder import Encoder
from .hub import fetched
from .pretrained import read_pretrained
from .shortcut import Shortcut
from .vocabulary import TooManyPieces

__all__ = ["DEFAULT_ENCODER", "Encoder", "load_encoder", "load_same_encoder"]

DEFAULT_ENCODER = "google-bert/bert-base-uncased"


def load_encoder(name: str | Path = DEFAULT_ENCODER, revision: str | None = None) -> Encoder:
    """Load a text encoder. The network is used only if its files are not here."""
    return _load(name, revision, mends=True)


def load_same_encoder(identity: dict[str, Any], moved_to: str | Path | None) -> Encoder:
    """The encoder of that `identity()`, from where it was or where it has `moved_to`."""
    name = str(moved_to or identity["name"])
    revision = identity["revision"] if name == identity["name"] else None
    # Earlier versions took a tokenizer as it came, and their models keep it so.
    for mends in (True, False):
        try:
            if (encoder := _load(name, revision, mends)).digest == identity["hash"]:
                return encoder
        except EncoderError as error:
            if not isinstance(error.__cause__, TooManyPieces):
                raise
    raise EncoderError(
        f"The encoder {name} is not the one that the model was trained on: its "
        f"weights or its vocabulary differ from what {identity['name']} had then."
    )


def _load(name: str | Path, revision: str | None, mends: bool) -> Encoder:
    name = str(Path(name).resolve() if Path(name).is_dir() else name)
    if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
        raise EncoderError(f"There is no encoder folder {name}. If it has moved, give --encoder.")
    shortcut = Shortcut.to(name, revision, mends)
    if (encoder := shortcut.take()) is None:
        encoder = fetched(name, partial(read_pretrained, name, mends, revision=revision))
        shortcut.leave(encoder)
    return encoder
