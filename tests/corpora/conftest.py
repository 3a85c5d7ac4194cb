import json
import os
from pathlib import Path

import pytest


@pytest.fixture
def write(tmp_path):
    """Write bytes or a string as they are, and anything else as JSON."""

    def write(content, name="rows.txt"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def real_data():
    """The path of something under CONTINUAL_RE_DATA, or a skip."""

    def real_data(name):
        root = os.environ.get("CONTINUAL_RE_DATA")
        if not root:
            pytest.skip("CONTINUAL_RE_DATA is not set")
        if not (Path(root) / name).exists():
            pytest.skip(f"CONTINUAL_RE_DATA has no {name}")
        return Path(root) / name

    return real_data
