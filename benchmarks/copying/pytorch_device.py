"""Where PyTorch computes, and in which type."""

import numpy as np
import torch
from torch import Tensor

ON_CARD = torch.cuda.is_available()
DEVICE = "cuda" if ON_CARD else "cpu"


def product_type(prefer_bfloat16: bool) -> torch.dtype:
    """Returns the type of matrix products: a 16-bit one on a card, and float32 on a CPU."""
    if not ON_CARD:
        return torch.float32
    has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if prefer_bfloat16 and has_bfloat16 else torch.float16


def autocast(dtype: torch.dtype) -> torch.autocast:
    """Returns the context in which products have this type."""
    return torch.autocast(DEVICE, dtype, enabled=dtype != torch.float32)


def to_device(ids: np.ndarray) -> Tensor:
    """Copies ids to the device, without waiting for the work that is queued there."""
    on_host = torch.from_numpy(ids.astype(np.int64))
    return on_host.pin_memory().to(DEVICE, non_blocking=True) if ON_CARD else on_host


def varying(x: Tensor, *axes: int) -> Tensor:
    """Returns `x`, marked so that `torch.compile` makes one program for all sizes of these axes."""
    for axis in axes:
        torch._dynamo.maybe_mark_dynamic(x, axis)
    return x
