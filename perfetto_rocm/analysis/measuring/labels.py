"""The names under which `diff` compares operators and modules, in the place of kernels."""

from collections.abc import Callable, Iterator
from itertools import starmap

from perfetto_rocm._native.joins import gather
from perfetto_rocm._native.strings import StringPool
from perfetto_rocm.analysis.measuring.workload import KernelName, rows_of
from perfetto_rocm.model.columns import ABSENT, Ints, distinct
from perfetto_rocm.operators.inputs import inputs_in_short, parse_list

NO_OPERATOR, NO_MODULE = "(no operator)", "(no module)"


def operator_label(
    name: str | None, shapes: str | None = None, dtype: str | None = None
) -> KernelName:
    if name is None:
        return KernelName(NO_OPERATOR, NO_OPERATOR)
    return KernelName(name, name, inputs_in_short(parse_list(shapes), dtype))


def module_label(path: str | None) -> KernelName:
    path = NO_MODULE if path is None else path
    return KernelName(path, path)


def parents_of_module(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


# Each of these choices of --by has the columns of GPU work that make its label, and how.
LABELLING: dict[str, tuple[tuple[str, ...], Callable[..., KernelName]]] = {
    "op": (("operator", "operator_shapes", "operator_dtype"), operator_label),
    "module": (("module",), module_label),
}


def labels_of(
    by: str, column_named: Callable[[str], Ints], strings: StringPool
) -> tuple[Ints, list[KernelName]]:
    """Return each piece of work's row of a list of distinct labels, and that list."""
    columns, label_of = LABELLING[by]
    codes, kinds = distinct(*map(column_named, columns))
    texts = ([None if id == ABSENT else strings[id] for id in ids] for ids in kinds)
    labels: dict[KernelName, int] = {}
    return gather(rows_of(labels, starmap(label_of, texts)), codes), list(labels)
