import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["scripts", "agents", "envs", "task_nets", "corpora"]
FORBIDDEN = {"task_nets": {"gymnasium", "stable_baselines3"}, "corpora": {"torch", "gymnasium"}}


def test_imports_point_down_only():
    for position, layer in enumerate(LAYERS):
        barred = {*LAYERS[:position], *FORBIDDEN.get(layer, ()), "continual_re"}
        for path in (ROOT / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
                if isinstance(node, ast.ImportFrom) and node.level != 1:
                    names = [node.module] if node.module else [alias.name for alias in node.names]
                assert not barred & {name.split(".")[0] for name in names}, path


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    for layer in LAYERS:
        shutil.copytree(
            ROOT / layer, tmp_path / layer, ignore=shutil.ignore_patterns("__pycache__")
        )
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    expected = {f"continual_re/{path.relative_to(tmp_path).as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
