"""Exact, fast Perfetto traces of HIP programs on AMD GPUs. Only the names here are public."""

from perfetto_rocm.api import Converted, Events, convert, load
from perfetto_rocm.errors import Error, InputError, OutputError, UsageError
from perfetto_rocm.version import VERSION as __version__

__all__ = [
    "Converted",
    "Error",
    "Events",
    "InputError",
    "OutputError",
    "UsageError",
    "__version__",
    "convert",
    "load",
]
