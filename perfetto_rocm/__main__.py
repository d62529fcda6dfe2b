from perfetto_rocm.cli import run

run()
