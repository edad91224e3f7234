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
from nervo.errors import LimitError, ModelFileError
from nervo.graph.limits import MOST_NODES, building_at_most
from nervo.memory import require_memory
from nervo.storage.codec import Decoder, Encoder
from nervo.storage.trial import try_out

FORMAT_VERSION = 1
MOST_NESTING = 200  # levels of JSON; a layer inside a layer takes five
MOST_DESCRIPTION_BYTES = 90_000_000  # safetensors reads a header of up to 100 MB
MOST_TRACED_NODES = 10 * MOST_NODES  # a network is traced several times, and an ensemble has several
COPIES_WHILE_LOADING = 4


class Saveable:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `nervo.load`. An earlier file stays until this one is whole."""
        encoder = Encoder()
        tree = encoder.encode(self)
        model = json.dumps(tree, separators=(",", ":"), allow_nan=False)
        _check_nesting(tree)
        if len(json.dumps(model)) > MOST_DESCRIPTION_BYTES:
            raise ModelFileError("the model's names and categories take over 90 MB, the limit for a file")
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


def _check_nesting(tree: Any) -> None:
    level = [tree]
    for _ in range(MOST_NESTING):
        branches = [x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list)]
        level = [item for branch in branches for item in branch]
    if level:
        raise ModelFileError(f"the model is nested over {MOST_NESTING} levels deep, the limit for a file")


def _check_tensors(tensors: dict[str, np.ndarray[Any, Any]]) -> None:
    for tensor in tensors.values():
        # An empty tensor takes no room in the file, however long its other axes claim to be.
        if tensor.dtype.kind not in "biuf" or (not tensor.size and max(tensor.shape) > 2**20):
            raise ValueError(f"a tensor of {tensor.dtype} has shape {tensor.shape}")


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
            size = Path(path).stat().st_size
            require_memory(
                COPIES_WHILE_LOADING * size, f"Loading {path}", "Free some, or use another machine."
            )
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    except ModelFileError:
        raise
    except (safetensors.SafetensorError, OSError, TypeError, ValueError, AttributeError) as error:
        raise ModelFileError(f"{path} is not a nervo model, or is cut short or damaged ({error})") from None
    if metadata.get("sha256") != _digest(metadata.get("model", ""), tensors):
        raise ModelFileError(f"{path} is damaged: its contents do not match their checksum")
    try:
        _check_tensors(tensors)
        _check_nesting(tree := json.loads(metadata["model"]))
        with building_at_most(MOST_TRACED_NODES):
            try_out(model := Decoder(tensors).decode(tree))
    except LimitError as error:
        raise ModelFileError(f"{path} holds a model that is too large. {error}") from None
    except Exception as error:  # the constructors' own checks, which a file can fail in any way
        raise ModelFileError(
            f"{path} does not describe a valid model ({type(error).__name__}: {str(error)[:300]})"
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
