"""Build each cython_ext/NAME.pyx as perfetto_rocm._native.NAME. Metadata is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("cython_ext")


class BuildAlsoInPlace(build_ext):
    """Python started in a checkout imports the checkout, so that needs the extensions too."""

    def run(self) -> None:
        self.parallel = os.cpu_count()
        super().run()
        self.copy_extensions_to_source()


extensions = [
    Extension(
        f"perfetto_rocm._native.{source.stem}", [str(source)], extra_compile_args=["-O3", "-g0"]
    )
    for source in sorted(NATIVE.glob("*.pyx"))
]

setup(
    packages=[*find_packages(include=["perfetto_rocm*"]), "perfetto_rocm.trace_configs"],
    package_dir={"perfetto_rocm.trace_configs": "trace_configs"},
    ext_modules=cythonize(  # type: ignore[no-untyped-call]
        extensions,
        build_dir="build/cython",
        include_path=[str(NATIVE)],
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
    cmdclass={"build_ext": BuildAlsoInPlace},
)
