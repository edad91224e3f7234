"""Model files: safetensors, with a JSON description in its metadata, and no pickle."""

from nervo.storage.container import Saveable, load

__all__ = ["Saveable", "load"]
