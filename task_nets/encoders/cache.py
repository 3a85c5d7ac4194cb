"""The feature cache: tensors on disk, computed once across episodes, runs and processes.

It also keeps what was prepared from an encoder alone, which spares a short command the wait.
"""

import functools
import hashlib
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from ...corpora import cache_folder
from ..errors import SettingError
from ..files import write_atomically

DEFAULT_LIMIT_GB = 20.0
# Raise it whenever the same encoder would be prepared in another way.
PREPARED_VERSION = 1
OFFER_SECONDS = 5
type Entry = dict[str, Tensor]


class FeatureCache:
    """One file per entry. Past the size limit, those unused for longest are deleted."""

    def __init__(self, folder: Path | None = None, limit_gb: float | None = None) -> None:
        self.folder = folder or cache_folder() / "features"
        setting = limit_gb or os.environ.get("CONTINUAL_RE_CACHE_GB", DEFAULT_LIMIT_GB)
        try:
            self.limit = int(float(setting) * 1e9)
        except ValueError, OverflowError:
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
        with self._lock(key[:2]):
            if (entry := _read(path)) is not None:
                return entry
            entry = compute()
            self._write(path, entry)
            return _read(path) or entry

    def find(self, key: str) -> Entry | None:
        return _read(self._path(key))

    def offer(self, key: str, entry: Entry) -> None:
        """Keep an entry that only saves time, if the limit and the disk allow it."""
        if sum(tensor.nbytes for tensor in entry.values()) < self.limit:
            # Not a key's own lock, which this very process may hold while it computes features.
            with suppress(OSError, NotImplementedError), self._lock("offered", OFFER_SECONDS):
                self._write(self._path(key), entry)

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
            _deleted(path)
        self._size = None

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def _lock(self, name: str, seconds: float = -1) -> BaseFileLock:
        # Features can be read back as names, so the folder is the user's alone.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / f"{name}.lock", seconds)

    def _write(self, path: Path, entry: Entry) -> None:
        content = save(entry | {"checksum": _checksum(entry)})
        self._make_room(len(content))
        write_atomically(path, content)

    def _make_room(self, needed: int) -> None:
        if self._size is None or self._size + needed > self.limit:
            entries = self.entries()
            self._size = sum(size for _, size in entries)
            for path, size in entries:
                if self._size + needed <= self.limit:
                    break
                self._size -= size if _deleted(path) else 0
        self._size += needed


def prepared_key(*parts: object) -> str:
    """For what these `parts`, and no user's text, determine under the installed versions."""
    return hashlib.sha256(repr((PREPARED_VERSION, _versions(), parts)).encode()).hexdigest()


def prepared(key: str, compute: Callable[[], Entry]) -> Entry:
    """An entry of the user's cache. Where that cannot be written, it is computed each time."""
    cache = FeatureCache()
    if (entry := cache.find(key)) is None:
        cache.offer(key, entry := compute())
    return entry


@functools.cache
def _versions() -> list[str]:
    names = ("continual-re", "tokenizers", "transformers")
    return [torch.__version__, *(d.version for name in names for d in distributions(name=name))]


def _deleted(path: Path) -> bool:
    """Windows refuses while any process has the file mapped. It then goes another time."""
    with suppress(PermissionError):
        path.unlink(missing_ok=True)
        return True
    return False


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
    except OSError, KeyError, RuntimeError, SafetensorError:  # torch maps it, if still there
        return None
    with suppress(OSError):  # a read-only cache still serves
        os.utime(path)
    return entry if intact else None
