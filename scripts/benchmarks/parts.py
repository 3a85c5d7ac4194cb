"""A benchmark's folder, which keeps each finished part so that a stopped run goes on."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...task_nets import SettingError
from ..outputs import held, is_unused, write_json

PARTS_FILE = "parts.json"


@dataclass(frozen=True)
class Parts:
    folder: Path
    settings: dict[str, Any]
    finished: dict[str, Any]

    def get(self, name: str, compute: Callable[[], Any]) -> Any:
        """The part's result, which must be JSON."""
        if name not in self.finished:
            self.put(name, compute())
        return self.finished[name]

    def put(self, name: str, result: Any) -> None:
        self.finished[name] = result
        self.write()

    def write(self) -> None:
        write_json(self.folder / PARTS_FILE, {"settings": self.settings, "finished": self.finished})


@contextmanager
def parts_in(folder: Path, settings: dict[str, Any]) -> Iterator[Parts]:
    """Hold a folder that is empty, or has this version's parts for these `settings`."""
    settings = json.loads(json.dumps({"version": version("continual-re")} | settings, default=str))
    if not (folder / PARTS_FILE).exists() and not is_unused(folder, PARTS_FILE):
        raise SettingError(f"{folder} is not empty and is not a benchmark's. Change --out.")
    with held(folder):
        parts = Parts(folder, settings, _finished(folder / PARTS_FILE, settings))
        parts.write()
        yield parts


def _finished(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
        stored, finished = dict(content["settings"]), dict(content["finished"])
    except KeyError, TypeError, ValueError:
        raise SettingError(f"{path} is damaged or not continual-re's. Change --out.") from None
    if changed := [name for name in settings | stored if settings.get(name) != stored.get(name)]:
        raise SettingError(
            f"{path.parent} holds a benchmark that differs in: {', '.join(changed)}. Change --out."
        )
    return finished
