from dataclasses import replace

import pytest
import torch
from synthetic import FAST, PAPER, TUNED, VERBS, rows

from continual_re.task_nets import RelationExtractor, SettingError, pick_device
from continual_re.task_nets.network import training

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
RECIPES = [FAST, TUNED, PAPER, replace(PAPER, trainable_layers=1)]


def test_workers_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [pick_device("auto", worker).index for worker in range(3)] == [0, 1, 0]
    assert pick_device("cuda:1", worker=0).index == 1
    with pytest.raises(SettingError, match="sees 2 CUDA devices"):
        pick_device("cuda:2")


@needs_cuda
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_trained_on_cuda_gives_the_same_answers_on_the_cpu(tiny, tmp_path, recipe):
    model = RelationExtractor(tiny, recipe)
    model.learn(rows(VERBS[:2], 40))
    model.learn(rows(VERBS[2:4], 40) + rows(VERBS[4:5], 3), "add,fuse,protect")
    assert model.state.network.device.type == "cuda"
    model.save(tmp_path)
    probe = rows(VERBS[:5], 4, seed=1)
    on_cpu = RelationExtractor.load(tmp_path, device="cpu").predict(probe)
    scores = [answer["score"] for answer in model.predict(probe)]
    assert scores == pytest.approx([answer["score"] for answer in on_cpu], abs=0.1)


@needs_cuda
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_training_loop_never_waits_for_the_device(tiny, monkeypatch, recipe):
    from contextlib import contextmanager

    loops = []

    @contextmanager
    def forbidding_waits(settings):
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield loops.append(settings)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(training, "memory_advice", forbidding_waits)
    RelationExtractor(tiny, recipe).learn(rows(VERBS[:2], 15))
    assert loops
