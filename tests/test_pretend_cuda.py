import multiprocessing
import sys

import pytest
import torch
from pretend_cuda import pretend_cuda
from torch import nn


@pytest.fixture(autouse=True)
def device():
    with pretend_cuda() as device:
        yield device


def test_results_views_copies_and_gradients_lie_where_cuda_puts_them():
    layer, inputs = nn.Linear(2, 2).to("cuda"), torch.ones(3, 2, device="cuda")
    (layer(inputs) * torch.tensor(2.0)).sum().backward()
    on_gpu = [layer.weight.grad, inputs[torch.tensor([0])], inputs.T, torch.ones(1).to(inputs)]
    assert [each.device.type for each in on_gpu] == ["cuda"] * 4
    assert inputs.cpu().zero_().is_cpu
    assert inputs.sum() == 6


@pytest.mark.parametrize(
    "mix",
    [
        lambda gpu, host: gpu + host,
        lambda gpu, host: torch.cat([gpu, host]),
        lambda gpu, host: host[gpu],
        lambda gpu, host: gpu.index_select(0, host),
        lambda gpu, host: host.__setitem__([0, 1], gpu),
        lambda gpu, host: host[0].add_(gpu[0]),
    ],
)
def test_mixed_devices_are_refused(mix):
    with pytest.raises(RuntimeError, match="same device"):
        mix(torch.arange(2, device="cuda"), torch.arange(2))


def test_a_hook_in_the_backward_pass_is_checked_too():
    weights = torch.ones(2, device="cuda", requires_grad=True)
    weights.register_post_accumulate_grad_hook(lambda each: each.grad.add_(torch.ones(2)))
    with pytest.raises(RuntimeError, match="same device"):
        weights.sum().backward()


@pytest.mark.parametrize("tensor, generator", [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_generator_of_the_other_device_is_refused(tensor, generator):
    with pytest.raises(RuntimeError, match="generator"):
        torch.rand(2, device=tensor, generator=torch.Generator(generator))


def test_numpy_is_refused_and_so_is_a_wait_while_forbidden():
    values = torch.ones(1, device="cuda")
    with pytest.raises(TypeError, match="host first"):
        values.numpy()
    torch.cuda.set_sync_debug_mode("error")
    for wait in (float, bool, torch.Tensor.item, torch.Tensor.cpu):
        with pytest.raises(RuntimeError, match="synchronizing"):
            wait(values)


def test_autocast_has_cudas_rules_and_leaves_the_host_alone():
    gpu, host = torch.ones(2, 2, device="cuda"), torch.ones(2, 2)
    with torch.autocast("cuda", torch.bfloat16):
        results = [gpu @ gpu, (gpu @ gpu).softmax(0), host @ host]
    assert [each.dtype for each in results] == [torch.bfloat16, torch.float32, torch.float32]


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("ask, status", [("device_count", 0), ("get_device_capability", 1)])
def test_a_child_cannot_use_the_device_that_its_parent_started(ask, status, capfd):
    getattr(torch.cuda, ask)()
    child = multiprocessing.get_context("fork").Process(target=lambda: torch.ones(1).cuda())
    child.start()
    child.join()
    assert child.exitcode == status
    assert ("forked subprocess" in capfd.readouterr().err) == bool(status)
