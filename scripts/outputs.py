"""What every command that writes to an --out folder needs: the folder to itself, and JSON files."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..corpora import Example
from ..task_nets import SettingError
from ..task_nets.files import PARTIAL, write_atomically

LOCK = ".lock"


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, (json.dumps(value, indent=1, default=str) + "\n").encode())


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """As JSON Lines, for a command that a benchmark runs."""
    with path.open("w") as lines:
        for each in examples:
            row = {name: getattr(each, name) for name in ("text", "head", "tail", "relation")}
            print(json.dumps(row), file=lines)


def is_unused(folder: Path, first_file: str) -> bool:
    """Whether it holds at most what a command leaves when killed before its `first_file`."""
    return not folder.exists() or all(
        path.name in (LOCK, first_file + PARTIAL) for path in folder.iterdir()
    )


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise SettingError(f"Another run is using {folder}.") from None
    with lock:
        yield
