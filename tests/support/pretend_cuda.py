"""A pretend CUDA device for a machine without a GPU: `with pretend_cuda(): ...`.

Values are real, and lie in the host's memory. Their storages are tagged, and every call is held to
CUDA's rules about mixing devices, generators, autocast, NumPy and forks. It knows nothing of
kernels, speed or memory, and it acts only on the thread that entered it.
"""

import os
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

GPU, HOST = torch.device("cuda", 0), torch.device("cpu")
# What autocast does on CUDA, among the operations that this package and BERT use.
IN_BF16 = {"linear", "matmul", "mm", "mv", "bmm", "addmm", "baddbmm", "einsum"}
IN_BF16 |= {"rmatmul", "scaled_dot_product_attention"}
IN_FP32 = {"cdist", "cross_entropy", "cumsum", "exp", "layer_norm", "log", "log1p", "log_softmax"}
IN_FP32 |= {"norm", "normalize", "pow", "reciprocal", "rsqrt", "softmax", "square", "sum"}
# These take tensors of both devices, and their result lies where the first does.
CROSSING = {"copy_", "set", "view_as", "expand_as", "_has_compatible_shallow_copy_type"}
# These have the host wait for the device.
WAITING = {"item", "tolist", "bool", "int", "float_", "index", "nonzero", "unique", "equal"}


def on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "on_gpu")


def _tensors(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _kind(place):
    """The type of the device that `place` names or lies on, if any."""
    if isinstance(place, Tensor):
        return "cuda" if on_gpu(place) else "cpu"
    return torch.device(place).type if isinstance(place, str | torch.device) else None


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_gpu = _kind(device) == "cuda"

    @property
    def device(self):
        return GPU if self.on_gpu else HOST

    def manual_seed(self, seed):
        """A GPU draws other numbers than the host does from the same seed."""
        self.given = seed
        return super().manual_seed(seed ^ self.on_gpu)

    def initial_seed(self):
        return self.given


class PretendDevice(TorchFunctionMode):
    """`process` is the one that started CUDA, and `calls` counts what ran on the device."""

    def __init__(self):
        super().__init__()
        self.process, self.calls, self.autocasts, self.may_wait = None, 0, False, True

    def start(self):
        if self.process not in (None, os.getpid()):
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
        self.process = os.getpid()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = "float_" if func.__name__ == "__float__" else func.__name__.removeprefix("__")
        name = name.removesuffix("__")
        if name in CROSSING:
            return func(*args, **kwargs)
        if name in ("get", "to", "cpu", "cuda", "pin_memory", "backward"):
            return getattr(self, f"_{name}")(func, *args, **kwargs)
        gpu = self._placed(name, args, kwargs)
        if (generator := kwargs.get("generator")) and (generator.device == GPU) != gpu:
            raise RuntimeError(f"{name}: the generator is on another device than the tensor.")
        if not gpu:
            return func(*args, **kwargs)
        if name in ("numpy", "array", "to_mkldnn"):
            raise TypeError(f"{name}: a CUDA tensor must be copied to the host first.")
        if name in WAITING:
            self._wait(name)
        if self.autocasts and name in IN_BF16 | IN_FP32:
            dtype = torch.bfloat16 if name in IN_BF16 else torch.float32
            args, kwargs = tree_map_only(Tensor, lambda t: _cast(t, dtype), (args, kwargs))
        result = func(*args, **kwargs)
        if name == "as_tensor" and not (isinstance(args[0], Tensor) and on_gpu(args[0])):
            result = result.clone()  # it would share the host's memory
        return self._tagged(result)

    def _placed(self, name, args, kwargs):
        """Whether the result is on the GPU. It puts the host in place of a `device` argument."""
        given = list(_tensors([*args, *kwargs.values()]))
        host = [tensor for tensor in given if not on_gpu(tensor)]
        gpu, mixed = len(host) < len(given), 0 < len(host) < len(given)
        if name in ("getitem", "setitem"):
            gpu = on_gpu(args[0])
            index = args[1] if isinstance(args[1], tuple) else args[1:2]
            if not gpu and any(map(on_gpu, _tensors(index))):
                raise RuntimeError("Indices into the host's tensors must be on the same device.")
            scattered = any(isinstance(each, list | Tensor) for each in index)
            mixed = scattered and any(v.dim() and on_gpu(v) != gpu for v in _tensors(args[2:]))
        elif mixed:  # the host's scalars are welcome, unless written to
            written = name.endswith("_") or name in ("iadd", "isub", "imul", "itruediv")
            mixed = any(each.dim() for each in host) or (written and not on_gpu(given[0]))
        if mixed:
            raise RuntimeError(f"{name}: expected all tensors to be on the same device.")
        if kind := _kind(kwargs.get("device")):
            gpu, kwargs["device"] = kind == "cuda", "meta" if kind == "meta" else "cpu"
        return gpu

    def _tagged(self, result):
        self.start()
        self.calls += 1
        for tensor in _tensors([result]):
            tensor.untyped_storage().on_gpu = True
        return result

    def _wait(self, name):
        if not self.may_wait:
            raise RuntimeError(f"{name} is a synchronizing CUDA operation.")

    def _get(self, func, tensor):
        if not on_gpu(tensor):
            return func(tensor)
        own = {"device": GPU, "is_cuda": True, "is_cpu": False}
        field = func.__self__.__name__
        return own[field] if field in own else self._tagged(func(tensor))

    def _to(self, func, tensor, *rest, device=None, dtype=None, copy=False, **options):
        kind = next(filter(None, map(_kind, (device, *rest, tensor))))
        types = (getattr(each, "dtype", each) for each in (dtype, *rest, tensor))
        dtype = next(each for each in types if isinstance(each, torch.dtype))
        moves = kind != _kind(tensor)
        if moves and not options.get("non_blocking"):
            self._wait("A blocking copy")
        result = tensor.to(dtype, copy=copy or moves)
        return self._tagged(result) if kind == "cuda" else result

    def _cpu(self, func, tensor):
        return self._to(func, tensor, HOST)

    def _cuda(self, func, tensor, device=None, **options):
        return self._to(func, tensor, GPU, **options)

    def _pin_memory(self, func, tensor):
        if on_gpu(tensor):
            raise RuntimeError("Only the host's tensors can be pinned.")
        self.start()
        return tensor.clone()

    def _backward(self, func, loss, gradient=None, retain_graph=None, **options):
        """Straight to the engine, since `func` would run the hooks outside this mode."""
        gradient = torch.ones_like(loss) if gradient is None else gradient
        with self:
            torch.autograd.graph._engine_run_backward(
                *((loss,), (gradient,), bool(retain_graph), False, ()),
                allow_unreachable=True,
                accumulate_grad=True,
            )


def _cast(tensor, dtype):
    return tensor.to(dtype) if tensor.dtype in (torch.float32, torch.bfloat16) else tensor


@contextmanager
def pretend_cuda(capability=(8, 0)):
    """One GPU. From capability 8 on, it computes in bf16."""
    device = PretendDevice()

    class Autocast(torch.autocast):
        def __init__(self, device_type, dtype=None, enabled=True, **options):
            self.wanted = enabled if device_type == "cuda" else None
            if self.wanted is None:
                super().__init__(device_type, dtype, enabled, **options)

        def __enter__(self):
            if self.wanted is None:
                return super().__enter__()
            self.before, device.autocasts = device.autocasts, self.wanted

        def __exit__(self, *error):
            if self.wanted is None:
                return super().__exit__(*error)
            device.autocasts = self.before

    def starting(answer):
        """As in PyTorch, asking the driver anything starts CUDA."""
        return lambda *args, **kwargs: device.start() or answer

    cuda = {
        "device_count": lambda: 1,
        "is_available": starting(True),
        "is_initialized": lambda: device.process is not None,
        "is_current_stream_capturing": lambda: False,
        "get_arch_list": lambda: ["sm_{}{}".format(*capability)],
        "get_device_capability": starting(capability),
        "get_device_name": starting("a pretend GPU"),
        "synchronize": starting(None),
        "set_sync_debug_mode": lambda mode: setattr(device, "may_wait", mode != "error"),
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch, Generator=_Generator, autocast=Autocast))
        stack.enter_context(patch.multiple(torch.cuda, **cuda))
        stack.enter_context(patch.object(torch.backends.cuda, "is_built", lambda: True))
        # PyTorch's optimizers would ask the real driver about it.
        stack.enter_context(
            patch.object(torch.accelerator, "current_accelerator", return_value=None)
        )
        yield stack.enter_context(device)
