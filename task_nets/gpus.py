"""Which GPUs PyTorch can really use, found out without starting CUDA in this process.

`torch.cuda.device_count` also counts GPUs behind a driver that is too old. The calls that know
better start CUDA, which no process forked afterwards can then use. So a child makes them.
"""

import json
import os
import re
import signal
import sys
import warnings
from contextlib import suppress

import torch

# A child that has not answered by then is stuck on a lock of one of its parent's threads.
PATIENCE_SECONDS = 30


def gpu_faults() -> list[str]:
    """For each GPU, why it cannot be used, or an empty string."""
    if sys.platform == "linux" and torch.backends.cuda.is_built():
        faults = [] if torch.cuda.is_initialized() else _faults_in_child()
        if not all(faults):
            return faults
    # Here CUDA is of no use, or has been started already, so there is nothing to spoil.
    return _faults()


def _faults_in_child() -> list[str]:
    with suppress(OSError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
        source, sink = os.pipe()
        with open(source, "rb") as answer:
            with open(sink, "wb", buffering=0) as pipe:
                if (child := os.fork()) == 0:
                    try:
                        signal.signal(signal.SIGALRM, signal.SIG_DFL)
                        signal.alarm(PATIENCE_SECONDS)
                        pipe.write(json.dumps(_faults()).encode())
                    finally:
                        os._exit(0)
            try:
                return json.load(answer)
            finally:
                with suppress(ChildProcessError):  # the program may reap its children itself
                    os.waitpid(child, 0)
    return []


def _faults() -> list[str]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        available, causes = torch.cuda.is_available(), [each.message for each in caught]
        count = torch.cuda.device_count()
        try:
            if available:
                first = _architecture_fault(0)  # once CUDA has started, the count is its own
                return [first, *map(_architecture_fault, range(1, torch.cuda.device_count()))]
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            causes = [error]
    cause = str(causes[0]) if causes else "Its driver may be too old for this build."
    cause = re.split(r"\n| \(Triggered internally", cause)[0].removeprefix("CUDA initialization: ")
    return [f"PyTorch cannot start the GPU. {cause}"] * max(count, bool(causes))


def _architecture_fault(index: int) -> str:
    """Machine code (sm) runs within its generation, and portable code (compute) on any later."""
    major, minor = torch.cuda.get_device_capability(index)
    names = " ".join(torch.cuda.get_arch_list())
    built = re.findall(r"(sm|compute)_(\d+)(\d)", names)  # none under ROCm
    if not built or any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    ):
        return ""
    return (
        f"this build of PyTorch has no code for GPU {index} (sm_{major}{minor}), only for {names}. "
        "See https://pytorch.org/get-started/locally/ for one that has."
    )
