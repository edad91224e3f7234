"""Find a device through JAX, which is imported only then."""

from typing import Any

from nervo.errors import DeviceError

DEVICES = ("cpu", "gpu")


def find_device(kind: str) -> Any:
    try:
        import jax
    except ImportError:
        raise DeviceError(
            "A GPU is reached through JAX, which is missing. In nervo's folder: pip install '.[gpu]'."
        ) from None
    try:
        return jax.local_devices(backend=kind)[0]
    except RuntimeError as error:
        raise DeviceError(
            "JAX finds no GPU. Train on the processor with device='cpu', or check the GPU's driver and that "
            "nervo's gpu extra is installed."
        ) from error


def has_gpu() -> bool:
    try:
        find_device("gpu")
    except DeviceError:
        return False
    return True
