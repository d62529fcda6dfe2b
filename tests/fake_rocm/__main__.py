"""Build a fake ROCm to try `record` on: python -m tests.fake_rocm FOLDER [VERSION]"""

import argparse
import shutil
import tempfile

from tests.fake_rocm import VERSIONS, FakeRocm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("version", nargs="?", type=int, choices=VERSIONS, default=VERSIONS[-1])
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch:
    shutil.copytree(FakeRocm(scratch)(arguments.version), arguments.folder, dirs_exist_ok=True)
