"""Which device to compute on, and at which precision."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, TypeVar, cast, get_args

import torch

from .errors import SettingError, TrainingError

Batch = TypeVar("Batch")
Result = TypeVar("Result")
Precision = Literal["int8", "bfloat16", "float32"]
PRECISION_VARIABLE = "CONTINUAL_RE_PRECISION"
# In a narrower encoder, rounding the inputs takes as long as int8 products save.
INT8_FROM_WIDTH = 512


def pick_device(name: str | torch.device = "auto", worker: int = 0) -> torch.device:
    """Resolve a device's name. Under "auto" or "cuda", workers take the GPUs in turn."""
    gpus = torch.cuda.device_count()
    if name == "auto":
        name = "cuda" if gpus else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise SettingError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    if device.type == "cpu":
        return device
    if (device.index or 0) >= gpus:
        raise SettingError(f"device is {name!r}, but PyTorch sees {gpus} CUDA devices.")
    return torch.device("cuda", worker % gpus) if device.index is None else device


def pick_precision(device: torch.device, width: int, shared: bool = False) -> Precision:
    """What the frozen layers of an encoder that wide compute in: by default, the fastest.

    Without VNNI that is int8 only for the `shared` input, so that older models keep their answers.
    """
    asked, floating = _asked_precision(), str(compute_dtype(device)).removeprefix("torch.")
    able = device.type == "cpu" and torch.cpu._is_avx2_supported()
    usual = able and (shared or torch.cpu._is_vnni_supported()) and width >= INT8_FROM_WIDTH
    if asked == "int8" and not able:
        raise SettingError(f"{PRECISION_VARIABLE} is int8, which needs a CPU with AVX2.")
    if asked == "int8" or (asked == "auto" and usual):
        return "int8"
    return cast(Precision, floating)


def compute_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it natively: emulated, it is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    asked = _asked_precision()
    if asked == "bfloat16" and not native:
        raise SettingError(f"{PRECISION_VARIABLE} is bfloat16, which this {device.type} lacks.")
    return torch.bfloat16 if native and asked != "float32" else torch.float32


def dtype_of(precision: Precision, device: torch.device) -> torch.dtype:
    """The type of the states between one linear layer and the next."""
    return compute_dtype(device) if precision == "int8" else getattr(torch, precision)


def _asked_precision() -> str:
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


def side_by_side(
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
