"""Where tensors live, and how exactly they are multiplied there. Naming the CPU does not load torch."""

from typing import TYPE_CHECKING, TypeAlias, Union

from fairlab.errors import InputError

if TYPE_CHECKING:
    import torch

Device: TypeAlias = Union[str, "torch.device", None]


def available_devices() -> list[str]:
    """The kinds of device on this machine. This asks the driver, so it is not for import time or before a fork.

    Apple's MPS is not offered: it has no float64, which the fits and the exact distances use.
    """
    import torch

    return ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def check_device(device: Device) -> str:
    """The name of the device to compute on, if this machine has it. None is the CPU."""
    name = "cpu" if device is None else str(device)
    if name in ("cpu", "cpu:0"):
        return name
    import torch

    known = available_devices()
    known += [f"cuda:{index}" for index in range(torch.cuda.device_count() if "cuda" in known else 0)]
    if name not in known:
        raise InputError(f"The device {name!r} is not available here. Choose from {', '.join(known)}.")
    return name


def resolve_device(device: Device) -> "torch.device":
    """`check_device`, as a torch device."""
    import torch

    return torch.device(check_device(device))


def product_type() -> "torch.dtype":
    """The cheapest type whose matrix products have all the digits of float32.

    A user may have let torch round float32 products to TF32 or bfloat16. That setting is shared by all threads, so it
    is read and never changed.
    """
    import torch

    try:
        rounded = torch.get_float32_matmul_precision() != "highest"
    except RuntimeError:  # set for a single backend
        rounded = True
    return torch.float64 if rounded else torch.float32
