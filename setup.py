"""Build perfetto_rocm._native: a module for each cython_ext/*.pyx, the hooks, the trace schema."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from perfetto.protos.perfetto.trace import perfetto_trace_pb2
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("cython_ext")
PLAIN_LIBRARIES = {"libperfetto_rocm_hooks": "tool.pyx", "libperfetto_rocm_preload": "preload.pyx"}
PRESETS = "perfetto_rocm.trace_configs"
TRACE_SCHEMA = Path("perfetto_rocm/_native/trace_schema.py")
WRITTEN_MESSAGES = {
    "Trace",
    "TracePacket",
    "TrackDescriptor",
    "ProcessDescriptor",
    "ThreadDescriptor",
    "CounterDescriptor",
    "ChromeEventBundle",
    "ChromeMetadata",
}


def write_trace_schema() -> None:
    """Cut Perfetto's protos down to WRITTEN_MESSAGES. perfetto_rocm/protos.py says why."""
    whole = FileDescriptorProto.FromString(perfetto_trace_pb2.DESCRIPTOR.serialized_pb)
    part = FileDescriptorProto(name=whole.name, package=whole.package)
    part.message_type.extend(each for each in whole.message_type if each.name in WRITTEN_MESSAGES)
    kept_types = {
        ".".join(["", whole.package, message.name, *inner])
        for message in part.message_type
        for inner in [[], *([enum.name] for enum in message.enum_type)]
    }
    for message in part.message_type:
        message.ClearField("nested_type")
        message.ClearField("oneof_decl")  # Some would be left empty, which is an error.
        for field in list(message.field):
            if field.type_name and field.type_name not in kept_types:
                message.field.remove(field)
            else:
                field.ClearField("oneof_index")
    TRACE_SCHEMA.write_text(f"FILE_DESCRIPTOR = {part.SerializeToString()!r}\n")


class BuildAlsoInPlace(build_ext):
    """Python started in a checkout imports the checkout, so that needs the extensions too."""

    def run(self) -> None:
        self.parallel = os.cpu_count()
        super().run()
        self.copy_extensions_to_source()

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.endswith(tuple(PLAIN_LIBRARIES)):  # The same for every Python.
            return os.path.join(*fullname.split(".")) + ".so"
        return str(super().get_ext_filename(fullname))  # type: ignore[no-untyped-call]


extensions = [
    Extension(
        f"perfetto_rocm._native.{source.stem}", [str(source)], extra_compile_args=["-O3", "-g0"]
    )
    for source in sorted(NATIVE.glob("*.pyx"))
]
if sys.platform == "linux":
    # The linker drops all that the exported functions do not reach, which is all that needs
    # Python, and fails if any is left.
    extensions.extend(
        Extension(
            f"perfetto_rocm.record.{name}",
            [str(NATIVE / "hooks" / source)],
            extra_compile_args=["-O3", "-g0", "-ffunction-sections", "-fdata-sections"],
            extra_link_args=[
                f"-Wl,--gc-sections,-z,defs,-z,nodelete,--version-script={NATIVE}/hooks/exports.map",
                "-pthread",
                "-ldl",
            ],
        )
        for name, source in PLAIN_LIBRARIES.items()
    )

write_trace_schema()
setup(
    packages=[*find_packages(include=["perfetto_rocm*"]), PRESETS, f"{PRESETS}.metrics"],
    package_dir={PRESETS: "trace_configs"},
    ext_modules=cythonize(  # type: ignore[no-untyped-call]
        extensions,
        build_dir="build/cython",
        include_path=[str(NATIVE), str(NATIVE / "hooks")],
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
    cmdclass={"build_ext": BuildAlsoInPlace},
)
