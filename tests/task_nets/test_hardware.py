import os
import sys
import warnings

import pytest
import torch
from synthetic import FAST, PAPER, TUNED

from continual_re.task_nets import Learner, SettingError, hardware, pick_device

BUILD = ["sm_75", "sm_80", "sm_90a"]


@pytest.fixture
def machine(monkeypatch):
    """Gives PyTorch GPUs of some capabilities. Lists the calls that would start CUDA here."""

    def install(*capabilities, driver=True, build=BUILD, forks=True):
        started, parent = [], os.getpid()

        def is_available():
            started.append("is_available")
            if not driver:
                warnings.warn("CUDA initialization: The driver is too old.", stacklevel=1)
            return driver and bool(capabilities)

        def capability(index):
            started.append("get_device_capability")
            if os.getpid() != parent and not forks:
                raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
            return capabilities[index]

        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capability)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: build)
        return started

    hardware._told.clear()
    return install


def test_workers_take_the_usable_gpus_in_turn(machine):
    machine((8, 6), (6, 1), (9, 0))
    assert [pick_device("auto", worker).index for worker in range(3)] == [0, 2, 0]
    assert pick_device("cuda:2").index == 2
    with pytest.raises(SettingError, match=r"no code for GPU 1 \(sm_61\)"):
        pick_device("cuda:1")
    with pytest.raises(SettingError, match="sees 3 CUDA devices"):
        pick_device("cuda:3")


@pytest.mark.parametrize(
    "capability, driver, cause",
    [((8, 0), False, "driver is too old"), ((7, 0), True, "sm_70"), ((12, 0), True, "sm_120")],
)
def test_auto_leaves_an_unusable_gpu_and_says_why_once(machine, capsys, capability, driver, cause):
    machine(capability, driver=driver)
    assert [pick_device().type for _ in range(2)] == ["cpu", "cpu"]
    assert capsys.readouterr().err.count(cause) == 1
    with pytest.raises(SettingError, match=cause):
        pick_device("cuda")


def test_a_machine_without_a_gpu_hears_nothing(machine, capsys):
    machine()
    assert pick_device().type == "cpu"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("build", [["sm_90", "compute_90"], ["gfx90a"]])
def test_portable_code_and_other_makers_builds_count_as_usable(machine, build):
    machine((12, 0), build=build)
    assert pick_device().type == "cuda"


@pytest.mark.skipif(sys.platform != "linux", reason="only there do workers fork")
@pytest.mark.parametrize("recipe", [FAST, TUNED, PAPER])
def test_making_a_learner_or_an_environment_does_not_start_cuda(machine, encoder, make, recipe):
    started = machine((9, 0))
    assert Learner.of(encoder, recipe, pick_device()).device.type == "cuda"
    make(recipe=recipe, device="cuda").close()
    assert started == []


def test_a_program_that_has_started_cuda_itself_still_gets_the_gpu(machine):
    machine((9, 0), forks=False)
    assert pick_device().type == "cuda"


def test_a_cpu_whose_bfloat16_onednn_withholds_computes_in_float32(monkeypatch):
    monkeypatch.delenv("CONTINUAL_RE_PRECISION", raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(hardware, "_onednn_has_bfloat16", lambda: False)
    assert hardware.compute_dtype(torch.device("cpu")) == torch.float32
