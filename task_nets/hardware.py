"""Which device to compute on, and at which precision."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Literal, get_args

import torch

from .errors import SettingError, TrainingError
from .gpus import gpu_faults

Precision = Literal["int8", "bfloat16", "float32"]
PRECISION_VARIABLE = "CONTINUAL_RE_PRECISION"
# Whether this process has said why it leaves a GPU alone.
_told = threading.Event()


def pick_device(name: str | torch.device = "auto", worker: int = 0) -> torch.device:
    """Resolve a device's name. Under "auto" or "cuda", workers take the usable GPUs in turn.

    This does not start CUDA, so the process can still fork.
    """
    try:
        device = torch.device("cuda" if name == "auto" else name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise SettingError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if device.type == "cpu":
        return device
    faults = gpu_faults()
    usable = [index for index, fault in enumerate(faults) if not fault]
    if device.index in usable:
        return device
    if usable and device.index is None:
        return torch.device("cuda", usable[worker % len(usable)])
    if name == "auto":
        if faults and not _told.is_set():
            _told.set()
            print(f"continual-re: using the CPU, because {faults[0]}", file=sys.stderr)
        return torch.device("cpu")
    if (index := device.index or 0) < len(faults):
        raise SettingError(f"device is {name!r}, but {faults[index]}")
    raise SettingError(f"device is {name!r}, but PyTorch sees {len(faults)} CUDA devices.")


def compute_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it natively: emulated, it is slower than fp32.

    For a GPU this starts CUDA, so no constructor may call it.
    """
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = torch.cpu._is_avx512_bf16_supported() and _onednn_has_bfloat16()
    asked = asked_precision()
    if asked == "bfloat16" and not native:
        raise SettingError(f"{PRECISION_VARIABLE} is bfloat16, which this {device.type} lacks.")
    return torch.bfloat16 if native and asked != "float32" else torch.float32


@functools.cache
def _onednn_has_bfloat16() -> bool:
    """ONEDNN_MAX_CPU_ISA can withhold what the processor has."""
    with suppress(AttributeError, RuntimeError):
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return False


def dtype_of(precision: Precision, device: torch.device) -> torch.dtype:
    """The type of the states between one linear layer and the next."""
    return compute_dtype(device) if precision == "int8" else getattr(torch, precision)


def asked_precision() -> str:
    """A `Precision`, or "auto"."""
    asked = os.environ.get(PRECISION_VARIABLE, "").lower() or "auto"
    if asked not in (choices := ("auto", *get_args(Precision))):
        raise SettingError(f"{PRECISION_VARIABLE} must be one of {choices}, not {asked!r}.")
    return asked


def autocast(device: torch.device) -> torch.autocast:
    """Run matrix products at the device's faster precision."""
    return torch.autocast(device.type, torch.bfloat16, compute_dtype(device) == torch.bfloat16)


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy from the host without waiting for the device."""
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


def side_by_side[Batch, Result](
    work: Callable[[Batch], Result], batches: Sequence[Batch], device: torch.device
) -> list[Result]:
    """`work` on each batch, without gradients.

    A CPU's threads take a batch each if there are enough. Sharing one leaves them waiting for
    each other at every small operation.
    """
    threads = torch.get_num_threads()

    def run(batch: Batch) -> Result:
        with torch.no_grad():
            return work(batch)

    if device.type != "cpu" or not 1 < threads <= len(batches):
        return [run(batch) for batch in batches]
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        return list(pool.map(run, batches))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # the pool's setting would be later threads' default


@contextmanager
def memory_advice(settings: str) -> Iterator[None]:
    """Turn an out-of-memory failure into a message that names the `settings` to lower."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # The CPU allocator raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate" in str(
            error
        ):
            raise TrainingError(f"Out of memory. Lower {settings}.") from error
        raise
