"""Where corpora and caches live on this machine."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """The folder for downloads and features: ``CONTINUAL_RE_CACHE``, or the user's cache."""
    chosen = os.environ.get("CONTINUAL_RE_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("continual-re")


def data_folder(corpus: str) -> Path | None:
    """The corpus's folder under ``CONTINUAL_RE_DATA``, if there is one."""
    root = os.environ.get("CONTINUAL_RE_DATA")
    folder = Path(root).expanduser() / corpus if root else None
    return folder if folder and folder.is_dir() else None
