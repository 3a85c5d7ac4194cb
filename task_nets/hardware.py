"""Which device to compute on, and at which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .errors import SettingError, TrainingError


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


def compute_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it natively: emulated, it is slower than fp32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device) -> torch.autocast:
    """Run matrix products at the device's faster precision."""
    return torch.autocast(device.type, torch.bfloat16, compute_dtype(device) == torch.bfloat16)


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy from the host without waiting for the device."""
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor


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
