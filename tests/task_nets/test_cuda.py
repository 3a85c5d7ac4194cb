"""On the real GPU where there is one, and otherwise on the pretend one."""

import json
import sys
from contextlib import closing, contextmanager, nullcontext

import gymnasium as gym
import numpy as np
import pytest
import torch
from pretend_cuda import pretend_cuda
from synthetic import VERBS, WORDS, rows, stream

from continual_re.scripts.benchmarks.gpu import agreement
from continual_re.scripts.cli import main
from continual_re.task_nets import (
    RECIPES,
    IncreProtoNet,
    ProtoSettings,
    RelationExtractor,
    get_recipe,
)
from continual_re.task_nets.encoders import pairs
from continual_re.task_nets.gpus import gpu_faults
from continual_re.task_nets.network import training
from continual_re.task_nets.strategies.statistics import tuning

LESS = {"widths": (32, 24, 16), "steps": 3, "subspace": 24, "directions": 4, "exemplars": 2}
LESS |= {"epochs": 1, "replay_epochs": 1}


def shortened(*arguments, **changes):
    recipe = get_recipe(*arguments, **changes)
    return get_recipe(recipe, **{name: LESS[name] for name in LESS.keys() & recipe.settings()})


EVERY = {name: shortened(name) for name in RECIPES}
EVERY |= {"tuned replay": shortened("search", trainable_layers=1)}
EVERY |= {"paper, one layer": shortened("paper", trainable_layers=1)}
EVERY |= {
    name: shortened("search", strategy=name)
    for name in ("fine-tuning", "experience-replay", "nearest-mean")
}


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(tuning, "TUNED_FROM_ROWS", 6)
    with nullcontext() if gpu_faults()[:1] == [""] else pretend_cuda():
        yield


def assert_same_on_both_devices(model, folder):
    def scores(model):
        tops = (each["top"] for each in model.predict(rows(VERBS[:5], 2, seed=1), top_k=9))
        return {(i, e["relation"]): e["score"] for i, top in enumerate(tops) for e in top}

    model.save(folder)
    expected = scores(model)
    assert scores(type(model).load(folder, device="cuda")) == pytest.approx(expected, abs=1e-3)
    assert scores(type(model).load(folder, device="cpu")) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("name", EVERY)
def test_a_model_trained_on_cuda_gives_the_same_answers_on_the_cpu(cuda, tiny, tmp_path, name):
    model = RelationExtractor(tiny, EVERY[name])
    assert model.learner.device.type == "cuda"
    model.learn(rows(VERBS[:3], 12))
    model.save(tmp_path)
    model = RelationExtractor.load(tmp_path)
    actions = "add,fuse,protect" if EVERY[name].has_funnel else None
    model.learn(rows(VERBS[3:4], 12) + rows(VERBS[4:5], 3), actions)
    model.forget(VERBS[0])
    assert_same_on_both_devices(model, tmp_path)


@pytest.mark.parametrize("source", ["frozen", "trainable", "words"])
def test_so_does_increprotonet(cuda, tiny, tmp_path, source):
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    np.savetxt(tmp_path / "vectors.txt", np.column_stack([WORDS, vectors]), fmt="%s")
    options = {
        "frozen": {"encoder": tiny},
        "trainable": {"encoder": tiny, "trainable_layers": 1},
        "words": {"word_vectors": tmp_path / "vectors.txt"},
    }[source]
    settings = ProtoSettings(filters=8, position_size=2, epochs=1, episodes=2, checkpoints=1)
    model = IncreProtoNet(settings=settings, device="cuda", **options)
    model.learn(rows(VERBS[:4], 20))
    model.learn(rows(VERBS[4:5], 3))
    assert_same_on_both_devices(model, tmp_path / "model")


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("name", ["search", "tuned", "paper", "paper, one layer"])
def test_the_training_loop_never_waits_for_the_device(cuda, tiny, monkeypatch, name):
    loops = []

    @contextmanager
    def forbidding_waits(settings):
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield loops.append(settings)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(training, "memory_advice", forbidding_waits)
    RelationExtractor(tiny, EVERY[name]).learn(rows(VERBS[:2], 24))
    assert loops


@pytest.mark.parametrize("name, budget", [("search", None), ("budget", 0.5), ("paper", None)])
def test_an_episode_on_cuda_repeats_and_leaves_a_model(cuda, make, name, budget):
    env = make(stream(2, 6, 2), EVERY[name], device="cuda", budget=budget, seed_pool=1).unwrapped

    def episode():
        observation, _ = env.reset(seed=0)
        _, reward, over, _, info = env.step([1, 2, 3])
        assert over
        return [*observation, reward, info["task_loss"]]

    assert episode() == pytest.approx(episode(), abs=0.02)
    assert env.trained_model().evaluate(rows(VERBS[:4], 2)).rows == 8


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_forked_environments_can_use_cuda(tiny):
    """Always on the pretend device, since earlier tests have started a real one."""
    options = {"data": stream(2, 6, 2), "recipe": EVERY["search"], "encoder": tiny, "seed_pool": 1}
    options |= {
        "device": "cuda",
        "vectorization_mode": "async",
        "vector_kwargs": {"context": "fork"},
    }
    with pretend_cuda(), closing(gym.make_vec("ContinualRE-v0", 2, **options)) as envs:
        envs.reset(seed=0)
        assert envs.step(np.zeros((2, 3), int))[2].all()


def test_the_benchmark_checks_and_times_every_part(cuda, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(RECIPES, "paper", EVERY["paper"])
    monkeypatch.setitem(RECIPES, "search", EVERY["search"])
    monkeypatch.setenv("CONTINUAL_RE_PRECISION", "float32")  # a CPU may only emulate bf16, slowly
    options = ["--small", "--rounds", "1", "--recipes", "budget", "--out", str(tmp_path)]
    assert main(["benchmark", "gpu", *options]) == 0
    report = json.loads((tmp_path / "gpu.json").read_text())
    assert len(report["checks"]) >= 6
    assert [each["ratio"] is not None for each in report["timings"]] == [True] * 6 + [False]
    assert "paper steps" in capsys.readouterr().out


def test_the_benchmark_fails_if_cuda_computes_something_else(cuda, monkeypatch, capsys):
    def faulty(parts, centre, standardize=pairs.standardize):
        return standardize(parts.roll(int(parts.is_cuda), 0), centre)

    monkeypatch.setattr(pairs, "standardize", faulty)
    assert main(["benchmark", "gpu", "--small", "--parts", "features"]) == 1
    assert "CUDA disagrees with the CPU in: shared features" in capsys.readouterr().err
    assert not agreement.Check("features", float("nan"), 1).passed


def test_the_benchmark_refuses_a_cpu(capsys):
    assert main(["benchmark", "gpu", "--device", "cpu"]) == 1
    assert "needs a CUDA device" in capsys.readouterr().err
