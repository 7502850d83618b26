"""What work may use of this machine: its devices, and the sizes past which work is refused.

The environment variable FAIRLAB_MAX_<NAME> changes each limit. Naming the CPU does not load torch.
"""

import os
from typing import TYPE_CHECKING, TypeAlias, Union

from fairlab.errors import InputError

if TYPE_CHECKING:
    import torch


DEFAULTS = {
    "upload_mb": 200,
    "unpacked_mb": 1_000,
    "saved_mb": 50,
    "columns": 500,
    "levels": 1_000,
    "rules": 1_000_000,
    "matrix_mb": 2_000,
    "pages": 200,
    "kept_hours": 12,
    "kept_mb": 1_000,
}
# Tells the widgets in a kernel that this Jupyter takes messages as large as an upload.
LARGE_MESSAGES = "FAIRLAB_LARGE_MESSAGES"
PASSWORD = "FAIRLAB_PASSWORD"  # the variable that holds one password for all of a server's visitors


def _variable(name: str) -> str:
    return f"FAIRLAB_MAX_{name.upper()}"


def limit(name: str) -> int:
    """The limit now in force."""
    text = os.environ.get(_variable(name), str(DEFAULTS[name]))
    if not text.isdecimal():
        raise InputError(f"{_variable(name)} must be a whole number, not {text!r}.")
    return int(text)


def enforce(name: str, amount: float, problem: str, remedy: str) -> None:
    """Refuse an `amount` over the limit. `problem` is a clause and `remedy` an imperative, without full stops."""
    most = limit(name)
    if amount > most:
        unit = " MB" if name.endswith("_mb") else ""
        raise InputError(f"{problem}; the limit is {most:,}{unit}. {remedy}, or raise {_variable(name)}.")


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
