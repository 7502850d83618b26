"""SHIM"""

# ruff: noqa
from fairlab._utils.resources import Device as Device
from fairlab._utils.resources import available_devices as available_devices
from fairlab._utils.resources import check_device as check_device
from fairlab._utils.resources import resolve_device as resolve_device
from fairlab._utils.resources import product_type as product_type
