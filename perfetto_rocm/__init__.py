"""Exact, fast Perfetto traces of HIP programs on AMD GPUs. Only the names here are public."""

import importlib
import typing

from perfetto_rocm.support.errors import Error, InputError, OutputError, UsageError
from perfetto_rocm.support.version import VERSION as __version__

if typing.TYPE_CHECKING:
    from perfetto_rocm.api.control import Controlled, control
    from perfetto_rocm.api.convert import Converted, convert
    from perfetto_rocm.api.diff import diff
    from perfetto_rocm.api.kernels import kernels
    from perfetto_rocm.api.load import Events, load
    from perfetto_rocm.api.merge import Merged, merge
    from perfetto_rocm.api.open import Opened
    from perfetto_rocm.api.open import open as open
    from perfetto_rocm.api.query import Query, query
    from perfetto_rocm.api.record import Recorded, record
    from perfetto_rocm.api.results import Diff, Kernels, Summary, Trend
    from perfetto_rocm.api.summary import summary
    from perfetto_rocm.api.trend import trend
    from perfetto_rocm.recording.ranges import range as range

# `open` and `range` are left out, so that `import *` does not shadow Python's own.
__all__ = [
    "Controlled",
    "Converted",
    "Diff",
    "Error",
    "Events",
    "InputError",
    "Kernels",
    "Merged",
    "Opened",
    "OutputError",
    "Query",
    "Recorded",
    "Summary",
    "Trend",
    "UsageError",
    "__version__",
    "control",
    "convert",
    "diff",
    "kernels",
    "load",
    "merge",
    "query",
    "record",
    "summary",
    "trend",
]

# Each is imported when it is first used, so that a command pays only for its own verb.
_NAMES_BY_MODULE = {
    "api.control": ("Controlled", "control"),
    "api.convert": ("Converted", "convert"),
    "api.diff": ("diff",),
    "api.kernels": ("kernels",),
    "api.load": ("Events", "load"),
    "api.merge": ("Merged", "merge"),
    "api.open": ("Opened", "open"),
    "api.query": ("Query", "query"),
    "api.record": ("Recorded", "record"),
    "api.results": ("Diff", "Kernels", "Summary", "Trend"),
    "api.summary": ("summary",),
    "api.trend": ("trend",),
    "recording.ranges": ("range",),
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not typing.TYPE_CHECKING:  # A type checker should still refuse a name that is not here.

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__name__}.{_MODULES[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__():
        return sorted(globals().keys() | _MODULES.keys())
