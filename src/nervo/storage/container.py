"""Write and read `.nervo` files."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from nervo.atomic import replacing
from nervo.errors import ModelFileError
from nervo.storage.codec import Decoder, Encoder

FORMAT_VERSION = 1


class Saveable:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `nervo.load`. An earlier file stays until this one is whole."""
        encoder = Encoder()
        model = json.dumps(encoder.encode(self), separators=(",", ":"), allow_nan=False)
        metadata = {
            "nervo_format": str(FORMAT_VERSION),
            "model": model,
            "sha256": _digest(model, encoder.tensors),
        }
        content = safetensors.numpy.save(encoder.tensors, metadata)
        with replacing(Path(path)) as file:
            file.write(content)

    def to_onnx(self, path: str | os.PathLike[str], *, dtype: Any = None) -> None:
        """Write the model as ONNX, for other runtimes. See `nervo.export.to_onnx`."""
        from nervo.export import to_onnx

        to_onnx(self, path, dtype=dtype)

    def to_c(self, path: str | os.PathLike[str], *, dtype: Any = None, prefix: str = "nervo") -> None:
        """Write the model as one C99 source file. See `nervo.export.to_c`."""
        from nervo.export import to_c

        to_c(self, path, dtype=dtype, prefix=prefix)


def _digest(model: str, tensors: dict[str, np.ndarray[Any, Any]]) -> str:
    digest = hashlib.sha256(model.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote. No code from the file is run."""
    Path(path).open("rb").close()  # for the system's own words on a file that is missing or barred
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata.get("nervo_format", ""))
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        raise ModelFileError(f"{path} is not a nervo model, or is cut short or damaged ({error})") from None
    if metadata.get("sha256") != _digest(metadata.get("model", ""), tensors):
        raise ModelFileError(f"{path} is damaged: its contents do not match their checksum")
    try:
        model = Decoder(tensors).decode(json.loads(metadata["model"]))
    except Exception as error:  # the constructors' own checks, which a file can fail in any way
        raise ModelFileError(
            f"{path} does not describe a valid model ({type(error).__name__}: {error})"
        ) from None
    if not isinstance(model, Saveable):
        raise ModelFileError(f"{path} holds a {type(model).__name__}, not a model")
    return model


def _check_version(path: object, version: str) -> None:
    if not (version.isdecimal() and len(version) < 9):
        raise ModelFileError(f"{path} is not a nervo model")
    if int(version) > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} is in format {version}, and this nervo reads up to {FORMAT_VERSION}. Upgrade nervo."
        )
