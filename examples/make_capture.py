"""Write the capture of a made-up training loop: python -m examples.make_capture example.db

Four HIP streams share two HSA queues, so some work that could overlap waits its turn. That is
plain with `--group-by queue`. No GPU is involved, and the times are invented.
"""

import argparse
import random
from contextlib import contextmanager
from pathlib import Path

from tests.support.rocpd_builder import CPU, RocpdBuilder

US = 1000
MIB = 1 << 20
UPLOAD, ATTENTION, MLP, GRADIENTS = STREAMS = (1, 2, 3, 4)
QUEUE_OF = {UPLOAD: 1, ATTENTION: 1, MLP: 2, GRADIENTS: 2}

NORMALIZE = "_ZN4demo9normalizeIDF16_EEvPT_m"
FLASH = "_ZN4demo10flash_attnILi128EEEvPKDF16_PDF16_i"
GEMM = "_ZN4demo4gemmILi256ELi128EEEvPKDF16_S2_PDF16_iii"
GELU = "_ZN4demo4geluIDF16_EEvPT_m"
ALL_REDUCE = "_ZN4demo10all_reduceIfEEvPT_m"
ADAM = "_ZN4demo4adamEPfPKfm"
# These give `kernels` something to find: each has its workgroups, and bytes of LDS and scratch.
RESOURCES = {FLASH: (4096, 32768, 0), GEMM: (2048, 8192, 192), ADAM: (64, 0, 0)}


class Program:
    """A host thread with a clock, and a GPU on which each stream and queue runs in order."""

    def __init__(self, seed, slowdown):
        self.slowdown = slowdown
        self.capture = RocpdBuilder(4242, "./train", "example", gpus=1, product="Example GPU")
        self.capture.rows["info_agent"][-1] |= {"name": "gfx942", "extdata": '{"cu_count": 304}'}
        self.capture.thread(None, "main")
        self.now = 1_000_000_000
        self.stream_free = dict.fromkeys(STREAMS, 0)
        self.queue_free = dict.fromkeys(QUEUE_OF.values(), 0)
        self.random = random.Random(seed)

    def call(self, name, micros, **args):
        start, self.now = self.now, self.now + self._about(micros)
        corr_id = self.capture.call(name, (start, self.now), args=args)
        self.now += self._about(6)
        return corr_id

    @contextmanager
    def range(self, name):
        start, self.now = self.now, self.now + US
        yield
        self.capture.range(name, (start, self.now))
        self.now += US

    def launch(self, kernel, stream, micros):
        launch = self.call("hipLaunchKernel", 45, stream=hex(0x5500 + stream), sharedMemBytes="0")
        queue = QUEUE_OF[stream]
        at = self._run(stream, micros, not_before=self.queue_free[queue])
        self.queue_free[queue] = at[1]
        workgroups, lds, scratch = RESOURCES.get(kernel, (8192, 0, 0))
        sizes = {"group_segment_size": lds, "private_segment_size": scratch}
        place = {"stream": stream, "queue": queue, "launch": launch}
        self.capture.kernel(kernel, at, grid=(256 * workgroups, 1, 1), **place, **sizes)

    def copy(self, stream, size, src, dst):
        launch = self.call("hipMemcpyAsync", 50, sizeBytes=str(size), stream=hex(0x5500 + stream))
        at = self._run(stream, 30 + 22 * size // MIB)
        self.capture.copy(at, src=src, dst=dst, size=size, stream=stream, launch=launch)

    def wait(self, stream, other):
        self.call("hipStreamWaitEvent", 10, stream=hex(0x5500 + stream))
        self.stream_free[stream] = max(self.stream_free[stream], self.stream_free[other])

    def synchronize(self):
        start, self.now = self.now, max(self.now, *self.stream_free.values()) + 10 * US
        self.capture.call("hipDeviceSynchronize", (start, self.now))

    def memory(self, operation, address, size=0):
        start = self.now
        launch = self.call("hipMalloc" if size else "hipFree", 40, size=str(size))
        at = (start + US, start + 20 * US)
        self.capture.memory(operation, at, address, size, agent=0 if size else None, launch=launch)

    def _run(self, stream, micros, not_before=0):
        start = max(self.now, self.stream_free[stream], not_before) + self._about(4)
        self.stream_free[stream] = start + self._about(micros)
        return start, self.stream_free[stream]

    def _about(self, micros):
        return int(micros * US * self.random.uniform(0.9, 1.1))


def training_step(program):
    program.memory("ALLOC", 0x7F10_0000_0000, 48 * MIB)
    with program.range("load"):
        program.copy(UPLOAD, 16 * MIB, CPU, 0)
        program.launch(NORMALIZE, UPLOAD, 260)
    with program.range("forward"):
        for _ in range(2):
            program.launch(FLASH, ATTENTION, 420 * program.slowdown)
            program.launch(GEMM, MLP, 380)
            program.launch(GELU, MLP, 140)
    with program.range("update"):
        program.launch(ALL_REDUCE, GRADIENTS, 400)
        program.wait(ATTENTION, GRADIENTS)
        program.launch(ADAM, ATTENTION, 240)
        program.copy(GRADIENTS, 8 * MIB, 0, CPU)
    program.synchronize()
    program.memory("FREE", 0x7F10_0000_0000)


def write_example(path, steps=3, seed=1, slowdown=1):
    program = Program(seed, slowdown)
    program.memory("ALLOC", 0x7F00_0000_0000, 96 * MIB)
    for step in range(steps):
        with program.range(f"step {step}"):
            training_step(program)
    program.capture.mark("done", program.now)
    return program.capture.write(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the database to write")
    parser.add_argument("--seed", type=int, default=1, help="another gives another run's noise")
    parser.add_argument("--slower", type=float, default=0, metavar="PERCENT", help="flash_attn")
    arguments = parser.parse_args()
    output = arguments.output
    if output.exists():
        parser.error(f"{output} exists. Remove it, or choose another name.")
    write_example(output, seed=arguments.seed, slowdown=1 + arguments.slower / 100)
