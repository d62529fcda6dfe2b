"""rocpd databases of schemas 3 and 4, as rocprofv3 and rocprofiler-systems write them."""

import os
from functools import partial
from itertools import chain

from perfetto_rocm.model.catalogue import Process
from perfetto_rocm.model.note_kinds import Note
from perfetto_rocm.model.notes import Notes
from perfetto_rocm.sources.batches import Batch, Batches, EndOfProcess
from perfetto_rocm.sources.probe import Probe
from perfetto_rocm.sources.reading import changed_while_read
from perfetto_rocm.sources.rocpd.catalogue import CatalogueReader
from perfetto_rocm.sources.rocpd.reader import RunReader
from perfetto_rocm.sources.rocpd.schema import Run, find_runs, note_novelties, unread_tables
from perfetto_rocm.sources.sqlite.opening import open_database
from perfetto_rocm.support.errors import InputError as InputError
from perfetto_rocm.support.progress import Advance


def probe(path: str) -> Probe:
    with open_database(path) as database:
        runs = find_runs(database, path)
        by_run = [(run, _processes([run])) for run in runs]
        fingerprints = tuple(
            chain.from_iterable([run.fingerprint()] * len(own) for run, own in by_run)
        )
    processes, schemas = (
        [process for _, own in by_run for process in own],
        frozenset(run.schema for run in runs),
    )
    batches = partial(_read, path, processes)
    return Probe(
        path,
        os.path.getsize(path),
        processes,
        batches,
        schemas=schemas,
        run_fingerprints=fingerprints,
    )


def _processes(runs: list[Run]) -> list[Process]:
    return [
        process for run in runs for process in CatalogueReader(run, Notes()).processes().values()
    ]


def _read(path: str, probed: list[Process], advance: Advance) -> Batches:
    with open_database(path) as database:
        runs = find_runs(database, path)
        if _processes(runs) != probed:
            raise changed_while_read(path)
        notes = Notes()
        notes.add(Note.RECOVERED, database.rolled_back)
        for table, rows in unread_tables(database, runs).items():
            notes.add(Note.UNREAD_ROWS, rows, table)
        strays: list[Batch | EndOfProcess] = []
        for run in runs:
            note_novelties(run, notes)
            of_processes, of_no_process = RunReader(run, notes, advance).read()
            strays += of_no_process
            yield from of_processes
            notes = Notes()
        yield from strays
