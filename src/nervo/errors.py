"""The errors that nervo raises on purpose. Each message names the cause and what to do."""


class NervoError(Exception):
    """The base of them all: the command line prints these without a traceback."""


class DataError(NervoError, ValueError):
    """A file, table or array cannot be used as it is."""


class ShapeError(NervoError, ValueError):
    """The tensors of a formula do not fit together."""


class TraceError(NervoError, TypeError):
    """A formula does something that a graph cannot express."""


class DivergenceError(NervoError, ValueError):
    """Training blew up."""


class ModelFileError(NervoError, ValueError):
    """A model cannot be written, or a file is not a model that this release can open."""


class LimitError(NervoError, MemoryError):
    """A network is past a stated limit, or would not fit in memory."""


class DeviceError(NervoError, RuntimeError):
    """The device that was asked for cannot be reached."""


class ExportError(NervoError, ValueError):
    """A model cannot be written in the format that was asked for."""
