import shutil

import pytest


@pytest.fixture
def fp32(monkeypatch):
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "float32")


@pytest.fixture
def copied(tiny, tmp_path):
    """A copy of the tiny BERT's folder, to be changed."""
    return shutil.copytree(tiny, tmp_path / "copy")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTINUAL_RE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
