"""Merge captures into one rocpd database, or link them in a package."""

import os
import sqlite3
from contextlib import closing, suppress
from itertools import islice

from perfetto_rocm.config import Scope
from perfetto_rocm.errors import InputError, OutputError, UsageError
from perfetto_rocm.model.capture import Probe
from perfetto_rocm.model.notes import Note
from perfetto_rocm.output import folder_for_output, refuse_to_replace_a_capture, replace_atomically
from perfetto_rocm.progress import Progress
from perfetto_rocm.rocpd.copying import Copier
from perfetto_rocm.rocpd.merged import APPLICATION_ID, MOST_FINDINGS, MergedDatabase
from perfetto_rocm.rocpd.writer import CaptureWriter
from perfetto_rocm.sources import package
from perfetto_rocm.sources.job import Job, read_here
from perfetto_rocm.sources.sqlite.opening import uri_of


def choose_schema(probes: list[Probe], wanted: int | None) -> int:
    found = {schema: probe.path for probe in probes for schema in probe.schemas}
    if wanted is None and len(found) > 1:
        raise UsageError(
            f"{found[3]} has rocpd schema 3 and {found[4]} has 4. Give --schema 3 or 4 to rewrite "
            "the others, which keeps only what a trace would, or --link to keep all."
        )
    return wanted or next(iter(found), 3)


def refuse_to_replace_a_recording(path: str) -> None:
    """An earlier merge may go, but a slip such as `-o a.db b.db` must not cost a profile."""
    with suppress(OSError), open(path, "rb") as file:
        if file.read(72)[68:] == APPLICATION_ID:
            return
    refuse_to_replace_a_capture(path, [])


def write_database(
    job: Job, path: str, schema: int, scope: Scope, check: bool, bar: Progress
) -> tuple[int, list[str]]:
    """Return the number of runs, and notices."""
    notes = job.notes
    with replace_atomically(path, needs_name=True) as file:
        try:
            with closing(
                sqlite3.connect(uri_of(file.name), isolation_level=None, uri=True)
            ) as connection:
                merged = MergedDatabase(connection, schema)
                copier = Copier(merged, notes)
                for probe in job.probes:
                    bar.begin_input(probe.size)
                    if probe.schemas == {schema} and not scope.selects:
                        copier.copy(probe)
                        continue
                    notes.add(Note.REWRITTEN, bool(probe.schemas))
                    connection.execute("BEGIN")
                    for capture in read_here(job, probe, bar.read):
                        CaptureWriter(merged, capture).write(scope)
                    connection.execute("COMMIT")
                job.finish()
                merged.finish()
                findings = list(islice(merged.findings(), MOST_FINDINGS)) if check else []
        except sqlite3.Error as error:
            raise OutputError(f"{path} cannot be written: {error}. Choose another disk.") from None
        if findings:
            raise InputError(
                f"{path} was not written, as the check found: {'; '.join(findings)}. "
                "Leave out the input that has that run, or merge without --check."
            )
    return len(merged.suffixes), notes.lines()


def write_package(probes: list[Probe], folder: str) -> str:
    for probe in probes:
        if not probe.schemas:
            raise UsageError(
                f"{probe.path} is no rocpd database, so it cannot be linked. Merge it first."
            )
    index = os.path.join(folder, package.INDEX)
    with folder_for_output(folder), replace_atomically(index) as file:
        file.write(package.index_text([probe.path for probe in probes], folder))
    return index
