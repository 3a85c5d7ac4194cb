"""What an encoder's frozen layers compute in."""

from typing import cast

import torch

from ...errors import SettingError
from ...hardware import PRECISION_VARIABLE, Precision, compute_dtype
from ..loading import Encoder
from .kernels import int8_works, weight_levels
from .weights import Bert

# In a narrower encoder, rounding the inputs takes as long as int8 products save.
INT8_FROM_WIDTH = 512


def pick_precision(asked: str, encoder: Encoder, device: torch.device, shared: bool) -> Precision:
    """The one `asked` for, or under "auto" the fastest that works here.

    Without VNNI that is int8 only for the `shared` input, so that older models keep their answers.
    """
    dtype = compute_dtype(device)

    def able() -> bool:
        return device.type == "cpu" and isinstance(encoder.model, Bert) and int8_works(dtype)

    if asked == "int8" and not able():
        raise SettingError(
            f"{PRECISION_VARIABLE} is int8, which needs a CPU with AVX2, oneDNN's kernels, and "
            "an encoder built like BERT."
        )
    if asked != "auto":
        return cast(Precision, asked)
    pays = encoder.width >= INT8_FROM_WIDTH and able()
    if pays and (shared or (torch.cpu._is_vnni_supported() and weight_levels() == 127)):
        return "int8"
    return cast(Precision, str(dtype).removeprefix("torch."))
