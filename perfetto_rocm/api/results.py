"""What `summary`, `kernels`, `diff` and `trend` return."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from perfetto_rocm.options import values
from perfetto_rocm.support.errors import printable
from perfetto_rocm.support.json_data import Json, LongTable
from perfetto_rocm.support.permissions import EVERYONE, Readers

SUMMARY_FORMATS = ("text", "json", "csv", "markdown", "html")
KERNELS_FORMATS = ("text", "json", "csv", "markdown", "html")
DIFF_FORMATS = ("text", "json", "markdown", "junit", "html")
TREND_FORMATS = ("text", "json", "markdown", "html")
TOP_ROWS = 15


if TYPE_CHECKING:
    from perfetto_rocm.analysis.kernel_limits.results import KernelsResult  # noqa: F401
    from perfetto_rocm.gate.results import DiffResult, TrendResult  # noqa: F401

Data = TypeVar("Data", bound=Mapping[str, Any])


class Result(Generic[Data]):
    def __init__(self, data: Data, readers: Readers = EVERYONE) -> None:
        self._data, self._readers = data, readers

    def __str__(self) -> str:
        return self.render()

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(map(printable, self._data["notices"]))

    def to_dict(self) -> dict[str, Any]:
        """Return the data of the JSON report."""
        from copy import deepcopy

        return {
            key: list(value) if isinstance(value, LongTable) else deepcopy(value)
            for key, value in self._data.items()
        }

    def render(self, format: str = "text", *, top: int = TOP_ROWS) -> str:
        """Return the report. Tables for people show `top` rows, or all if it is 0."""
        format, top = values.choice(self._formats, format, "format"), values.whole(0, top, "top")
        return "".join(self._pieces(format, top))

    _formats: tuple[str, ...]

    def _pieces(self, format: str, top: int) -> Iterable[str]:
        from perfetto_rocm.reports.json_report import json_pieces

        return json_pieces(self._data) if format == "json" else [self._render(format, top)]

    def _render(self, format: str, top: int) -> str:
        raise NotImplementedError


def readers_of_report(result: Result[Any]) -> Readers:
    """The command line needs this. It is no attribute, as all of a Result's are public."""
    return result._readers


def pieces_of_report(
    result: Result[Any], format: str, top: int, section: str | None = None
) -> Iterable[str]:
    """The command line writes a report as it is made. `section` is one of a summary's CSV."""
    if format == "csv" and section is not None:
        from perfetto_rocm.reports.summary_csv import section_csv

        return section_csv(result._data, section)
    return result._pieces(format, top)


class Summary(Result[Json]):
    """Where the time went."""

    _formats = SUMMARY_FORMATS

    def _repr_html_(self) -> str:
        from perfetto_rocm.reports.notebook import summary_cell

        return summary_cell(self._data, TOP_ROWS)

    def section_csv(self, section: str) -> str:
        """Return one section of the CSV report, such as "kernels", with only its own columns."""
        return "".join(pieces_of_report(self, "csv", 0, section))

    def _pieces(self, format: str, top: int) -> Iterable[str]:
        if format == "csv":
            from perfetto_rocm.reports.summary_csv import summary_csv

            return summary_csv(self._data)
        return super()._pieces(format, top)

    def _render(self, format: str, top: int) -> str:
        from perfetto_rocm.reports import document, summary

        if format == "html":
            from perfetto_rocm.reports.summary_html import summary_html

            return summary_html(self._data, top)
        blocks = summary.summary_blocks(self._data, top)
        if format == "markdown":
            return document.as_markdown(blocks)
        # Where --by asks for paths or shapes, those are the answer, and stay whole.
        return document.as_text(
            blocks, summary.WIDTH if top and self._data.get("by") == "kernel" else 0
        )


class Kernels(Result["KernelsResult"]):
    """What limits each kernel."""

    _formats = KERNELS_FORMATS

    def _render(self, format: str, top: int) -> str:
        from perfetto_rocm.reports import document, kernels

        if format == "csv":
            from perfetto_rocm.reports.kernels_csv import kernels_csv

            return kernels_csv(self._data)
        if format == "html":
            from perfetto_rocm.reports.kernels_html import kernels_html

            return kernels_html(self._data, top)
        write = document.as_text if format == "text" else document.as_markdown
        return write(kernels.kernels_blocks(self._data, top))


class Diff(Result["DiffResult"]):
    """Whether it got worse, and why."""

    _formats = DIFF_FORMATS

    def __init__(self, data: "DiffResult", strict: bool, readers: Readers = EVERYONE) -> None:
        super().__init__(data, readers)
        self._strict = strict

    def __repr__(self) -> str:
        return f"<Diff: {self.verdict}>"

    def _repr_html_(self) -> str:
        from perfetto_rocm.reports.notebook import diff_cell

        return diff_cell(self._data, TOP_ROWS)

    @property
    def verdict(self) -> str:
        """pass, regression, inconclusive or invalid."""
        return str(self._data["verdict"])

    @property
    def exit_code(self) -> int:
        return {"regression": 1, "invalid": 2, "inconclusive": 3 * self._strict}.get(
            self.verdict, 0
        )

    def assert_passed(self) -> None:
        """For a test: raise AssertionError with the report, wherever the command would fail."""
        __tracebackhide__ = True  # Tells pytest to show the caller.
        if self.exit_code:
            raise AssertionError(self.render())

    def _render(self, format: str, top: int) -> str:
        from perfetto_rocm.reports import diff, document

        if format == "junit":
            from perfetto_rocm.reports.junit import diff_junit

            return diff_junit(self._data, self._strict)
        if format == "html":
            from perfetto_rocm.reports.diff_html import diff_html

            return diff_html(self._data, top)
        write = document.as_text if format == "text" else document.as_markdown
        return write([*diff.lead_blocks(self._data), *diff.detail_blocks(self._data, top)])


class Trend(Result["TrendResult"]):
    """How each main kernel's time went over a history of runs."""

    _formats = TREND_FORMATS

    def _render(self, format: str, top: int) -> str:
        from perfetto_rocm.reports import document, trend

        if format == "html":
            from perfetto_rocm.reports.trend_html import trend_html

            return trend_html(self._data, top)
        write = document.as_text if format == "text" else document.as_markdown
        return write([*trend.lead_blocks(self._data, top), *trend.detail_blocks(self._data, top)])
