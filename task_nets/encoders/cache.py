"""The feature cache: tensors on disk, computed once across episodes, runs and processes."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import torch
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from ...corpora import cache_folder
from ..errors import SettingError
from ..files import write_atomically

DEFAULT_LIMIT_GB = 20.0
Entry = dict[str, Tensor]


class FeatureCache:
    """One file per entry. Past the size limit, those unused for longest are deleted."""

    def __init__(self, folder: Path | None = None, limit_gb: float | None = None) -> None:
        self.folder = folder or cache_folder() / "features"
        setting = limit_gb or os.environ.get("CONTINUAL_RE_CACHE_GB", DEFAULT_LIMIT_GB)
        try:
            self.limit = int(float(setting) * 1e9)
        except (ValueError, OverflowError):
            raise SettingError(
                f"CONTINUAL_RE_CACHE_GB must be a number, not {setting!r}."
            ) from None
        self._size: int | None = None
        self._used: set[str] = set()

    def fetch(self, key: str, compute: Callable[[], Entry]) -> Entry:
        """The entry under a hex `key`, memory-mapped. A missing or damaged one is computed."""
        path = self._path(key)
        self._used.add(key)
        if (entry := _read(path)) is not None:
            return entry
        # Features can be read back as names, so the folder is the user's alone.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / f"{key[:2]}.lock"):
            if (entry := _read(path)) is not None:
                return entry
            entry = compute()
            content = save(entry | {"checksum": _checksum(entry)})
            self._make_room(len(content))
            write_atomically(path, content)
            return _read(path) or entry

    def used(self) -> Iterator[tuple[str, Entry]]:
        """The keys fetched through this object, with their entries where those are still here."""
        for key in sorted(self._used):
            if (entry := _read(self._path(key))) is not None:
                yield key, entry

    def entries(self) -> list[tuple[Path, int]]:
        """Each file and its size, the one unused for longest first."""
        found = []
        for path in self.folder.glob("*.safetensors*"):
            with suppress(FileNotFoundError):  # another process may be making room
                found.append((path.stat(), path))
        found.sort(key=lambda pair: pair[0].st_mtime_ns)
        return [(path, status.st_size) for status, path in found]

    def clear(self) -> None:
        for path, _ in self.entries():
            path.unlink(missing_ok=True)
        self._size = None

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def _make_room(self, needed: int) -> None:
        if self._size is None or self._size + needed > self.limit:
            entries = self.entries()
            self._size = sum(size for _, size in entries)
            for path, size in entries:
                if self._size + needed <= self.limit:
                    break
                path.unlink(missing_ok=True)
                self._size -= size
        self._size += needed


def _checksum(entry: Entry) -> Tensor:
    value = 0
    for name, tensor in sorted(entry.items()):
        value = zlib.crc32(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode(), value)
        value = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, value)
    return torch.tensor(value)


def _read(path: Path) -> Entry | None:
    try:
        entry = load_file(path)
        intact = entry.pop("checksum").equal(_checksum(entry))
    except (FileNotFoundError, KeyError, SafetensorError):
        return None
    with suppress(OSError):  # a read-only cache still serves
        os.utime(path)
    return entry if intact else None
