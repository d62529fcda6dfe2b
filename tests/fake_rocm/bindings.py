"""The fake HIP and ROCTx, for test programs in Python. FAKE_ROCM names the installation."""

import ctypes
import os
import struct
from pathlib import Path

HIP_API, RCCL_API = 5, 14
TO_DEVICE, TO_HOST = 1, 2


class Library:
    """Every integer is passed as 64 bits, and text as UTF-8."""

    def __init__(self, name):
        self._path = Path(os.environ["FAKE_ROCM"], f"lib/lib{name}.so")

    def __getattr__(self, name):
        function = getattr(ctypes.CDLL(self._path), name)
        function.restype = ctypes.c_uint64
        return lambda *values: function(*map(_argument, values))


def _argument(value):
    if isinstance(value, str):
        return value.encode()
    return ctypes.c_uint64(value) if isinstance(value, int) else value


hip, roctx = Library("amdhip64"), Library("rocprofiler-sdk-roctx")


def new_stream():
    handle = ctypes.c_uint64()
    hip.hipStreamCreate(ctypes.byref(handle))
    return handle.value


def malloc(size):
    address = ctypes.c_uint64()
    hip.hipMalloc(ctypes.byref(address), size)
    return address.value


def launch(name, stream=0, tag=1):
    hip.hipLaunchKernel(hip.fake_load_kernel(name), tag, stream)


def memory(words, size=152):
    """Bytes that hold 64-bit words at the offsets given, and junk elsewhere."""
    block = ctypes.create_string_buffer(b"\xee" * size, size)
    for offset, word in words.items():
        struct.pack_into("Q", block, offset, word)
    return block


def call(operation, words, name="", *, kernels=1, stream=None, kind=HIP_API):
    """Any function. `stream` is what the SDK's stream service is to report."""
    kernel = hip.fake_load_kernel(name)
    handle = None if stream is None else ctypes.byref(ctypes.c_uint64(stream))
    size = 88 if kind == HIP_API else 152
    hip.fake_call(kind, operation, memory(words), size, handle, kernel, 1, kernels if name else 0)
