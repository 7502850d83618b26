"""Where tensors live."""

import torch

from fairlab.errors import InputError

Device = str | torch.device | None


def available_devices() -> list[str]:
    """The devices that `device=` can name on this machine."""
    return ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def resolve_device(device: Device) -> torch.device:
    """The device to compute on; None is the CPU."""
    name = "cpu" if device is None else str(device)
    if name.partition(":")[0] not in available_devices():
        raise InputError(f"The device {name!r} is not available here. Choose from {', '.join(available_devices())}.")
    return torch.device(name)
