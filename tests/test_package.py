import ast
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = ["scripts", "agents", "envs", "task_nets", "corpora"]
TASK_NETS = ["models", "extraction", "increprotonet", "strategies", "network", "encoders"]
FORBIDDEN = {"task_nets": {"gymnasium", "stable_baselines3"}, "corpora": {"torch", "gymnasium"}}


def imported(path):
    """Each import, as its parts from the project's root if it is relative."""
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ((*base, *module, alias.name) for alias in node.names)


def test_imports_point_down_only():
    for position, layer in enumerate(LAYERS):
        barred = {*LAYERS[:position], *FORBIDDEN.get(layer, ()), "continual_re"}
        for path in (ROOT / layer).rglob("*.py"):
            assert not barred & {parts[0] for parts in imported(path)}, path
    for position, layer in enumerate(TASK_NETS):
        barred = {("task_nets", above) for above in TASK_NETS[:position]}
        for path in (ROOT / "task_nets" / layer).rglob("*.py"):
            assert not barred & {parts[:2] for parts in imported(path)}, path


def test_no_folder_is_a_heap():
    folders = Counter(path.parent for layer in LAYERS for path in (ROOT / layer).rglob("*.py"))
    assert max(folders.values()) <= 14


def test_the_package_imports_torch_only_when_the_model_is_asked_for(tmp_path):
    program = (
        "import sys, continual_re; assert 'torch' not in sys.modules;"
        "from continual_re import RelationExtractor; assert 'torch' in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    for layer in LAYERS:
        shutil.copytree(
            ROOT / layer, tmp_path / layer, ignore=shutil.ignore_patterns("__pycache__")
        )
    shutil.copy(ROOT / "__init__.py", tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    expected = {f"continual_re/{path.relative_to(tmp_path).as_posix()}" for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
