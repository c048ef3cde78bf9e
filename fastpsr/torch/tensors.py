"""The checks on users' tensors, and the types in which they are worked on and given back."""

from __future__ import annotations

import torch
from torch import Tensor

from fastpsr.errors import InputError


def check_tensor(values: object, name: str) -> None:
    if not isinstance(values, Tensor):
        raise InputError(
            f"the {name} must be a tensor, not {type(values).__name__}. Use torch.as_tensor."
        )
    if values.is_complex():
        raise InputError(f"the {name} must be real numbers, not complex ones.")


def check_alike(values: Tensor, name: str, others: Tensor, others_name: str) -> None:
    """Refuse what is not one value for each of the others. Broadcasting would pair them wrongly."""
    check_tensor(values, name)
    if values.shape != others.shape:
        raise InputError(
            f"the {name} have shape {tuple(values.shape)} and the {others_name} "
            f"{tuple(others.shape)}. Both need one value for each trial, in the same shape; "
            "squeeze(-1) drops a last axis of length 1."
        )
    if values.device != others.device:
        raise InputError(
            f"the {name} are on {values.device} and the {others_name} on {others.device}. "
            "Move them to one device."
        )


def widened(values: Tensor) -> Tensor:
    """In float64, which autocast leaves alone. Apple's GPUs have only float32."""
    return values.to(torch.float32 if values.device.type == "mps" else torch.float64)


def result_type(values: Tensor) -> torch.dtype:
    """Never a half type: float16 ends at 65,504, and bfloat16 has under three digits."""
    return torch.promote_types(values.dtype, torch.float32)
