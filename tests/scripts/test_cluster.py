import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from synthetic import FAST_OPTIONS

from continual_re.scripts import cluster
from continual_re.scripts.cli import main
from continual_re.scripts.train import search

# Ray leaves files and sockets for the collector to close, and warns of its own future.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
    "ignore::FutureWarning:ray",
)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A Ray instance on loopback, with a home and a feature cache of its own."""
    home = tmp_path_factory.mktemp("ray-home")
    # Without this file Ray asks cloud metadata services where it is, even with reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as short_path:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: loopback only
        patch.setenv("RAY_worker_niceness", "0")  # or a busy machine starves the workers
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
        command += [f"--port={port}", "--node-ip-address=127.0.0.1", "--num-cpus=2"]
        command += ["--include-dashboard=false", "--disable-usage-stats", "--no-monitor"]
        command += [f"--temp-dir={short_path}", "--object-store-memory=200000000"]
        own = {"HOME": str(home), "CONTINUAL_RE_CACHE": str(home / "cache")}
        with open(home / "log", "w") as log:
            head = psutil.Popen(command, env=os.environ | own, stdout=log, stderr=subprocess.STDOUT)
        try:
            while not (Path(short_path) / "ray_current_cluster").exists():
                assert head.poll() is None, (home / "log").read_text()
                time.sleep(0.2)
            yield f"127.0.0.1:{port}"
            assert list(home.glob("cache/features/*.safetensors"))
        finally:
            for process in [*head.children(recursive=True), head] if head.poll() is None else []:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            head.wait()


def test_a_search_on_ray_survives_a_killed_worker_and_equals_one_on_this_machine(
    address, tiny, task_files, tmp_path, monkeypatch
):
    def scores(out, *options):
        command = ["train", "--data", *files, "--encoder", str(encoder), *FAST_OPTIONS]
        command += ["reward=paper", "--n-envs", "2", "--episodes", "6", "--device", "cpu"]
        command += ["--cost-weight", "1"]  # so that rewards tell what each block has become
        assert main([*command, *options, "--out", str(tmp_path / out)]) == 0
        results = json.loads((tmp_path / out / "results.json").read_text())
        return [results[name] for name in ("episode_rewards", "policies", "model_id")]

    inputs = tmp_path / "inputs"
    encoder = shutil.copytree(tiny, inputs / "encoder")
    files = [shutil.copy(file, inputs) for file in task_files]
    expected, killed = scores("here"), []
    envs, on_step = cluster.Cluster.envs, search.Bar._on_step

    def without_the_disk(*arguments, **options):
        shutil.rmtree(inputs)
        return envs(*arguments, **options)

    def kill_a_worker(bar):
        if bar.num_timesteps == 6:  # in the middle of the second episode
            worker = bar.training_env.workers[0].actor
            killed.append(sys.modules["ray"].get(worker.__ray_call__.remote(lambda _: os.getpid())))
            os.kill(killed[0], signal.SIGKILL)
        return on_step(bar)

    monkeypatch.setattr(cluster.Cluster, "envs", without_the_disk)
    monkeypatch.setattr(search.Bar, "_on_step", kill_a_worker)
    assert scores("there", "--ray", address) == expected
    assert killed
    assert len(set(expected[0])) > 1


def test_a_benchmarks_passes_on_ray_equal_those_on_this_machine(address, tiny, tmp_path):
    def scores(out, *options):
        command = ["benchmark", "continual", "--corpora", "demo", "--runs", "2", "--studies"]
        command += ["--encoder", tiny, *FAST_OPTIONS, "--out", str(tmp_path / out), *options]
        assert main(command) == 0
        found = json.loads((tmp_path / out / "continual.json").read_text())
        return [run["accuracy_matrix"] for run in found["corpora"]["demo"]["passes"]["fixed"]]

    assert scores("there", "--ray", address) == scores("here")


def test_a_job_outlives_its_worker_and_has_this_commands_precision(address, tmp_path, monkeypatch):
    def work(marker):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return os.environ.get("CONTINUAL_RE_PRECISION")

    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "float32")
    with cluster.connected(address, "cpu") as connection:
        assert dict(connection.each(work, {"job": tmp_path / "tried"}, 1)) == {"job": "float32"}


@pytest.mark.parametrize(
    "totals, workers, expected",
    [
        ({"CPU": 16, "GPU": 4}, 2, {"num_cpus": 4, "num_gpus": 1}),
        ({"CPU": 16, "GPU": 2}, 5, {"num_cpus": 3, "num_gpus": 0.333}),
        ({"CPU": 2}, 3, {"num_cpus": 0.5, "num_gpus": 0}),
    ],
)
def test_workers_get_shares_with_which_all_of_them_fit(totals, workers, expected):
    class Ray:
        cluster_resources = staticmethod(lambda: totals)

    assert cluster.Cluster(Ray, "auto").share(workers, threads=4) == expected


@pytest.mark.parametrize(
    "where, message", [("local", "running cluster's address"), ("auto", "needs Ray")]
)
def test_no_cluster_is_started_and_a_missing_ray_is_named(
    where, message, tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert main(["train", "--encoder", tiny, "--ray", where, "--out", str(tmp_path / "run")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
