"""A saved model's folder: versions that replace one another atomically, and the one before.

`model.json` describes the current version and the previous one, and names a safetensors file for
each. Replacing it is the only step that changes the model, so a kill leaves one version or the
other.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from safetensors.torch import load, save
from torch import Tensor

from ..errors import ModelError
from ..files import PARTIAL, write_atomically

FORMAT = "continual-re model"
FORMAT_VERSION = 5
MANIFEST = "model.json"
LOCK = ".lock"
_TENSORS = re.compile(r"tensors-[0-9a-f]{32}\.safetensors")


@dataclass(frozen=True)
class Version:
    """One state of a model. `id` is a hash of the other two."""

    id: str
    description: dict[str, Any]
    tensors: dict[str, Tensor]


@contextmanager
def locked(folder: str | Path) -> Iterator[None]:
    """Wait for other writers, and keep them out. A folder that holds other things is refused."""
    folder = Path(folder).resolve()
    if (folder / MANIFEST).exists():
        _manifest(folder)
    elif folder.exists() and (
        not folder.is_dir() or not all(_is_ours(path.name) for path in folder.iterdir())
    ):
        raise ModelError(f"{folder} exists and is not a continual-re model, so it is left alone.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK, is_singleton=True):
        yield


def holds_model(folder: str | Path) -> bool:
    return (Path(folder) / MANIFEST).exists()


def current_id(folder: Path) -> str:
    return _manifest(folder)["current"]["id"]


def method_of(folder: Path) -> str:
    return _manifest(folder)["current"]["description"].get("method", "")


def read(folder: Path) -> Version:
    entry = _manifest(folder)["current"]
    return Version(entry["id"], entry["description"], load(_verified(folder, entry)))


def write(
    folder: Path,
    description: dict[str, Any],
    tensors: dict[str, Tensor],
    based_on: Collection[str] | None,
) -> str:
    """Make this the current version and return its id.

    A model in the folder must be one of the versions that this one is `based_on`, if any are given.
    """
    content = save({name: t.cpu().contiguous() for name, t in tensors.items()})
    entry = {"id": _identity(description, content), "description": description}
    with locked(folder):
        current = _manifest(folder)["current"] if holds_model(folder) else None
        if current and based_on is not None and current["id"] not in (*based_on, entry["id"]):
            raise ModelError(
                f"{folder} holds another model, or has changed since this one was loaded, and "
                "saving would replace that. Load it and repeat your update, save to another "
                "folder, or pass overwrite=True."
            )
        write_atomically(_tensors_path(folder, entry), content)
        if not current or current["id"] != entry["id"]:  # or undo would lead nowhere
            _commit(folder, entry, current)
    return entry["id"]


def undo(folder: str | Path) -> None:
    """Swap the current version with the previous one. A second call brings the update back."""
    folder = Path(folder)
    _manifest(folder)
    with locked(folder):
        manifest = _manifest(folder)
        if manifest["previous"] is None:
            raise ModelError(f"{folder} has no previous version.")
        _verified(folder, manifest["previous"])
        _commit(folder, manifest["previous"], manifest["current"])


def _commit(folder: Path, current: dict[str, Any], previous: dict[str, Any] | None) -> None:
    manifest = {"format": FORMAT, "version": FORMAT_VERSION, "current": current}
    text = json.dumps(manifest | {"previous": previous}, indent=1)
    write_atomically(folder / MANIFEST, text.encode())
    kept = {LOCK, MANIFEST} | {_tensors_path(folder, e).name for e in (current, previous) if e}
    for path in folder.iterdir():
        if _is_ours(path.name) and path.name not in kept:
            path.unlink()


def _is_ours(name: str) -> bool:
    name = name.removesuffix(PARTIAL)
    return name in (LOCK, MANIFEST) or bool(_TENSORS.fullmatch(name))


def _identity(description: dict[str, Any], content: bytes) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    digest.update(content)
    return digest.hexdigest()[:32]


def _tensors_path(folder: Path, entry: dict[str, Any]) -> Path:
    return folder / f"tensors-{entry['id']}.safetensors"


def _verified(folder: Path, entry: dict[str, Any]) -> bytes:
    path = _tensors_path(folder, entry)
    if not _TENSORS.fullmatch(path.name) or not path.is_file():
        raise ModelError(f"The model in {folder} is damaged: {path.name} is missing.")
    content = path.read_bytes()
    if _identity(entry["description"], content) != entry["id"]:
        raise ModelError(
            f"The model in {folder} is damaged: {path.name} or {MANIFEST} fails its checksum."
        )
    return content


def _manifest(folder: Path) -> dict[str, Any]:
    if not holds_model(folder):
        raise ModelError(f"{folder} is not a continual-re model: it has no {MANIFEST}.")
    damaged = ModelError(f"{folder} is damaged or not a continual-re model: see its {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except ValueError:
        raise damaged from None
    match manifest:
        case {"format": name, "version": int(version)} if (
            name == FORMAT and version > FORMAT_VERSION
        ):
            raise ModelError(
                f"The model in {folder} has format version {version}, and this continual-re "
                f"reads up to {FORMAT_VERSION}. Upgrade continual-re."
            )
        case {
            "format": name,
            "version": int(),
            "current": {"id": str(), "description": dict()},
            "previous": None | {"id": str(), "description": dict()},
        } if name == FORMAT:
            return manifest
    raise damaged
