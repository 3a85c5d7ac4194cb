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
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from synthetic import REPLAY_OPTIONS

from continual_re.scripts import cluster
from continual_re.scripts.cli import main
from continual_re.scripts.train import command as train
from continual_re.scripts.train import search
from continual_re.task_nets import FeatureCache, SettingError, TrainingError

# Ray leaves files and sockets for the collector to close, and warns of its own future.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
    "ignore::FutureWarning:ray",
)


# On any system, this keeps Ray on loopback. It is read on import, so it precedes every test.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
TOKEN = secrets.token_hex(32)


@contextmanager
def instance(home, *resources, **variables):
    """The address of a Ray instance on loopback, with a home and a feature cache of its own."""
    # Without this file Ray asks cloud metadata services where it is, even with reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as short_path:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_worker_niceness", "0")  # or a busy machine starves the workers
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", TOKEN)
        from ray._private.ray_constants import ENABLE_RAY_CLUSTER

        assert not ENABLE_RAY_CLUSTER, "Ray was imported too early, and would leave loopback."
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
        command += [f"--port={port}", "--node-ip-address=127.0.0.1", *resources]
        command += ["--include-dashboard=false", "--disable-usage-stats", "--no-monitor"]
        command += [f"--temp-dir={short_path}", "--object-store-memory=200000000"]
        own = {"HOME": str(home), "CONTINUAL_RE_CACHE": str(home / "cache"), **variables}
        with open(home / "log", "w") as log:
            head = psutil.Popen(command, env=os.environ | own, stdout=log, stderr=subprocess.STDOUT)
        try:
            while not (Path(short_path) / "ray_current_cluster").exists():
                assert head.poll() is None, (home / "log").read_text()
                time.sleep(0.2)
            yield f"127.0.0.1:{port}"
        finally:
            for process in [*head.children(recursive=True), head] if head.poll() is None else []:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            head.wait()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with instance(tmp_path_factory.mktemp("ray-home"), "--num-cpus=2", "--num-gpus=0") as address:
        yield address


def test_a_search_on_ray_survives_a_killed_worker_and_equals_one_on_this_machine(
    address, tiny, task_files, tmp_path, monkeypatch
):
    def scores(out, *options):
        command = ["train", "--data", *files, "--encoder", str(encoder), *REPLAY_OPTIONS]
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
    assert list(tmp_path.parent.glob("ray-home*/cache/features/*.safetensors"))
    assert len(set(expected[0])) > 1


def test_a_benchmarks_passes_on_ray_equal_those_on_this_machine(address, tiny, tmp_path):
    def scores(out, *options):
        command = ["benchmark", "continual", "--corpora", "demo", "--runs", "2", "--studies"]
        command += ["--encoder", tiny, *REPLAY_OPTIONS, "--out", str(tmp_path / out), *options]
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


def test_workers_on_a_declared_gpu_that_ray_kills_for_their_memory_end_in_advice(tmp_path):
    tight = {"RAY_memory_usage_threshold": "0", "RAY_min_memory_free_bytes": "-1"}
    with (
        instance(tmp_path, "--num-cpus=1", "--num-gpus=1", **tight) as address,
        cluster.connected(address, "cuda") as connection,
    ):
        from continual_re.agents.ray_envs import RayVecEnv

        share = connection.share(2, threads=4)
        assert share == {"num_cpus": 0.5, "num_gpus": 0.5}
        with pytest.raises(TrainingError, match="died 3 times"):
            RayVecEnv(partial(time.sleep, 60), 1, **share)


def declared(device, *machines):
    nodes = [{"Alive": True, "Resources": {"CPU": cpus, "GPU": gpus}} for cpus, gpus in machines]
    nodes.append({"Alive": False, "Resources": {"CPU": 64, "GPU": 8}})
    return cluster.Cluster(SimpleNamespace(nodes=lambda: nodes, put=lambda entry: entry), device)


@pytest.mark.parametrize(
    "machines, workers, cores, gpus",
    [
        ([(16, 4)], 2, 4, 1),
        ([(16, 2)], 5, 3, 0.333),
        ([(2, 0)], 3, 0.5, 0),
        ([(7, 0), (3, 0), (2, 0)], 3, 3, 0),
        ([(64, 0), (4, 2)], 2, 2, 1),
        ([(32, 1), (2, 3)], 4, 0.5, 1),
        ([(8, 0), (0, 1)], 1, 0, 1),
    ],
)
def test_workers_get_shares_with_which_all_of_them_fit(machines, workers, cores, gpus):
    share = declared("auto", *machines).share(workers, threads=4)
    assert share == {"num_cpus": cores, "num_gpus": gpus}


def test_cuda_is_refused_where_no_machine_has_a_gpu():
    with pytest.raises(SettingError, match="cluster has no GPU"):
        declared("cuda", (4, 0))


@pytest.mark.skipif(torch.cuda.device_count() > 0, reason="this machine has a GPU")
@pytest.mark.parametrize("device, gpus, shipped", [("auto", 0, 1), ("auto", 1, 0), ("cpu", 1, 1)])
def test_features_go_only_to_workers_that_can_use_them(tmp_path, device, gpus, shipped):
    cache = FeatureCache(tmp_path)
    cache.fetch("00", lambda: {"x": torch.ones(3)})
    assert len(declared(device, (2, gpus)).ship(cache).shipped) == shipped


def test_a_head_without_a_gpu_trains_with_workers_on_cuda(tiny, task_files, tmp_path, monkeypatch):
    def on_a_pretend_worker(make, count, **share):
        asked.append((make.args[1]["device"], share["num_gpus"]))
        make.args[1]["device"] = "cpu"
        return make()

    asked = []
    monkeypatch.setattr(train, "connected", lambda _, device: nullcontext(declared(device, (2, 1))))
    monkeypatch.setattr("continual_re.agents.ray_envs.RayVecEnv", on_a_pretend_worker)
    command = ["train", "--encoder", tiny, *REPLAY_OPTIONS, "--episodes", "1", "--device", "cuda"]
    assert main([*command, "--data", *task_files, "--ray", "auto", "--out", str(tmp_path)]) == 0
    assert asked == [("cuda", 1)]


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
