"""The verb `open`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from perfetto_rocm.api.arguments import Inputs, as_paths, open_workers, takes_options
from perfetto_rocm.api.convert import goal_of_trace
from perfetto_rocm.options.resolving import ConfigSources, resolve_config
from perfetto_rocm.support.errors import OutputError, UsageError
from perfetto_rocm.support.temporary import temporary_folder

if TYPE_CHECKING:
    from threading import Thread


@dataclass(kw_only=True)
class Opened:
    """What `open` serves."""

    url: str
    port: int
    is_overview: bool
    notices: tuple[str, ...]
    _serving: "Thread"

    def wait(self) -> None:
        """Return once the UI has the whole trace. An overview is served until Ctrl-C."""
        self._serving.join()


@takes_options
@contextmanager
def open(
    inputs: Inputs, *, config: ConfigSources = None, progress: bool = False, **options: object
) -> Iterator[Opened]:
    """Serve captures, traces or folders of any size to the Perfetto UI, within a `with` block.

    What would take more than `max_size` is shown as an overview, with links to its parts.
    """
    import threading

    from perfetto_rocm.pipeline.stages import prepare_job
    from perfetto_rocm.viewer import server as serving
    from perfetto_rocm.viewer.preparing import prepare

    # A config file may also be meant for `convert`.
    settings = resolve_config(config, options)._replace(
        overview=False, split_by=None, scheduler=None
    )
    if not (paths := as_paths(inputs)):
        raise UsageError("no input was given. Name a capture, a trace or a folder.")
    with ExitStack() as stack:
        # The port comes first, so that a busy one is known before the long work.
        server = stack.enter_context(serving.TraceServer(paths[0], serving.PORT))
        try:
            folder = stack.enter_context(temporary_folder())
        except OSError as error:
            raise OutputError(
                f"TMPDIR cannot be written: {error.strerror}. Set it to a folder with room."
            ) from None
        with open_workers(settings) as workers:
            goal = goal_of_trace(settings)
            notices = prepare(
                server,
                paths,
                settings,
                lambda: prepare_job(paths, settings, workers, goal),
                folder,
                progress,
            )
        thread = threading.Thread(target=server.serve_forever, args=[0.1], daemon=True)
        thread.start()
        stack.callback(server.stop)
        yield Opened(
            url=server.url,
            port=server.server_address[1],
            is_overview=server.parts is not None,
            notices=tuple(notices),
            _serving=thread,
        )
