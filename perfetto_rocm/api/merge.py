"""The verb `merge`."""

import os
from contextlib import closing
from dataclasses import dataclass

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.formats.file_kinds import FileKind
from perfetto_rocm.formats.replacing import InputFiles, check_output
from perfetto_rocm.options.config import StrPath
from perfetto_rocm.options.resolving import ConfigSources, resolve_config
from perfetto_rocm.support.errors import OutputError, UsageError
from perfetto_rocm.support.progress import Progress


@dataclass(kw_only=True)
class Merged:
    """What `merge` wrote."""

    path: str
    size: int
    runs: int
    notices: tuple[str, ...]


@takes_options
def merge(
    inputs: Inputs,
    output: StrPath,
    *,
    schema: int | None = None,
    check: bool = False,
    link: bool = False,
    config: ConfigSources = None,
    progress: bool = False,
    **options: object,
) -> Merged:
    """Write captures as one rocpd database, or with `link` as a .rpdb folder that lists them."""
    settings, path = resolve_config(config, options), os.fspath(output)
    chosen = settings.scope
    if schema not in (None, 3, 4):
        raise UsageError(f"schema cannot be {schema!r}. Give 3 or 4.")
    if link and (schema or check or chosen.is_set or not path.rstrip(os.sep).endswith(".rpdb")):
        raise UsageError("--link takes -o NAME.rpdb, and no scope, --schema or --check.")
    if not link and (path.endswith((".rpdb", os.sep)) or not path):
        raise OutputError(f"{path} cannot be a database. Name a file, or give --link for a .rpdb.")
    from perfetto_rocm.merging import outputs as merging
    from perfetto_rocm.pipeline.job import Goal
    from perfetto_rocm.pipeline.stages import prepare_job

    with open_workers(settings) as workers:
        job = prepare_job(as_paths(inputs), settings, workers, Goal(stores_processes=True))
    probes = job.probes
    if link:
        size = os.path.getsize(merging.write_package(job, path))
        return Merged(path=path, size=size, runs=len(probes), notices=tuple(job.notes.lines()))
    if path in InputFiles(job.files):
        raise OutputError(
            f"{path} is one of the inputs. Name another output, outside their folder."
        )
    check_output(path, FileKind.OUR_MERGE, settings.files)
    if path.endswith(".gz"):
        raise OutputError(f"{path} cannot be a database, as SQLite reads no gzip. End it in .db.")
    schema = merging.choose_schema(probes, schema)
    with closing(Progress(job.size, progress, "merging")) as bar:
        runs, size = merging.write_database(job, path, schema, settings, check, bar)
    return Merged(path=path, size=size, runs=runs, notices=tuple(job.notes.lines()))
