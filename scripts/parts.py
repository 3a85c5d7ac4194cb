"""A benchmark's folder, which keeps each finished part so that a stopped run goes on."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..task_nets import SettingError
from ..task_nets.files import PARTIAL
from .run_folder import write_json


class Parts:
    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        """Refuses a folder that holds anything but a run with these `settings`."""
        self.folder, self.path = folder, folder / "parts.json"
        self.settings = json.loads(json.dumps(settings, default=str))
        self.finished: dict[str, Any] = {}
        if folder.exists() and any(p.name != self.path.name + PARTIAL for p in folder.iterdir()):
            stored = json.loads(self.path.read_bytes()) if self.path.exists() else {}
            if stored.get("settings") != self.settings:
                raise SettingError(f"{folder} holds other files or other settings. Change --out.")
            self.finished = stored["finished"]
        folder.mkdir(parents=True, exist_ok=True)
        self._write()

    def get(self, name: str, compute: Callable[[], Any]) -> Any:
        """The part's result, which must be JSON."""
        if name not in self.finished:
            self.put(name, compute())
        return self.finished[name]

    def put(self, name: str, result: Any) -> None:
        self.finished[name] = result
        self._write()

    def _write(self) -> None:
        write_json(self.path, {"settings": self.settings, "finished": self.finished})
