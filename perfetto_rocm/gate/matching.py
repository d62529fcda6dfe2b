"""Which kernels of two sides are the same kernel."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from perfetto_rocm.analysis.measuring.step_numbers import ANY_NUMBER
from perfetto_rocm.analysis.measuring.workload import KernelName
from perfetto_rocm.gate.profile import LEVELS, KernelUse, Profile
from perfetto_rocm.model.columns import ABSENT
from perfetto_rocm.model.patterns import Pattern
from perfetto_rocm.options.config import Config

# Compilers and generators add these to a name, and change them from build to build.
CLONE_SUFFIX = re.compile(
    r"( \[clone | \()?\.((intern|static|llvm|__uniq|anon|clone)\b.*|\d+[)\]]?$)"
)
GENERATED = [
    (re.compile(r"^__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.*?)(_l\d.*)?$"), r"\1"),
    # This matches a hash.
    (re.compile(r"(?<!_)_++(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{8,}(?![0-9A-Za-z])"), ""),
    # This matches triton's specialisation.
    (re.compile(r"_0[a-z]{0,2}1[a-z]{0,2}2[0-9cde]*$|_0d1d?e?$"), ""),
    # This matches inductor's and XLA's numbering.
    (re.compile(r"^(triton_\w*?|\w*fusion)_\d+$"), r"\1"),
    (re.compile(r"(?<=\$_)\d+|(?<='lambda)\d+|(?<=\{lambda#)\d+"), ""),
]
NUMBER_OR_FOLDED = re.compile(r"([0-9]+|(?<!\\)\*)")
MIXTURE_POINTS = np.linspace(0.005, 0.995, 100)


@dataclass
class Kernel:
    names: list[KernelName]  # The new side's names come first.
    matched_by: str = "name"
    alias: str = ""

    @cached_property
    def title(self) -> str:
        return f"{self.alias} {self.names[0].shape}".rstrip() if self.alias else self.names[0].short

    def matches(self, pattern: Pattern) -> bool:
        spellings = [spelling for name in self.names for spelling in name.spellings]
        return pattern.matches(spellings) or bool(self.alias and pattern.matches_one(self.alias))

    def use_in(self, profile: Profile) -> KernelUse | None:
        if len(self.names) == 1:
            return profile.kernels.get(self.names[0])
        uses = [profile.kernels[name] for name in self.names if name in profile.kernels]
        return _merge(uses) if len(uses) > 1 else uses[0] if uses else None


def match_kernels(
    base: Sequence[Profile],
    new: Sequence[Profile],
    config: Config,
    budgeted: Sequence[Pattern],
) -> list[Kernel]:
    names = dict.fromkeys(name for profile in (*new, *base) for name in profile.kernels)
    kernels = [Kernel([name]) for name in names]
    in_base, in_new = ({name for run in side for name in run.kernels} for side in (base, new))

    def is_matched(kernel: Kernel) -> bool:
        return not (in_base.isdisjoint(kernel.names) or in_new.isdisjoint(kernel.names))

    def unmatched() -> list[Kernel]:
        return [kernel for kernel in kernels if not is_matched(kernel)]

    def join_if_matching(keys: Mapping[KernelName, Hashable], by: str) -> list[Kernel]:
        """Kernels of one side alone stay apart, to be listed under their own names."""
        if not keys:
            return kernels
        groups = _join(kernels, lambda kernel: keys.get(kernel.names[0]), by)
        matching = {keys.get(kernel.names[0]) for kernel in groups if is_matched(kernel)}
        return _join(
            kernels,
            lambda entry: key if (key := keys.get(entry.names[0])) in matching else None,
            by,
        )

    kernels = _join(kernels, lambda kernel: kernel.names[0].mangled, "name")
    kernels = _join(kernels, lambda kernel: kernel.names[0].full, "name")
    if config.by == "range":
        kernels = join_if_matching(_folded_paths(unmatched()), "step_numbers")
    if config.by == "op" and not all(
        any(name.shape for name in side) for side in (in_base, in_new)
    ):
        kernels = _without_shapes(kernels)
    kernels = join_if_matching(_stems(unmatched(), kernels), "stem")
    rules = [(alias, Pattern(text)) for alias, texts in config.aliases.items() for text in texts]
    for kernel in kernels if rules else []:
        kernel.alias = next((alias for alias, pattern in rules if kernel.matches(pattern)), "")
    kernels = _join(kernels, lambda kernel: kernel.alias or None, "alias")
    kernels = join_if_matching(_unique_short_names(unmatched(), in_base), "short_name")
    # A new name must not free a kernel from its budget.
    budgets = {entry.names[0]: next(filter(entry.matches, budgeted), None) for entry in unmatched()}
    return join_if_matching(budgets, "budget")


def _without_shapes(kernels: list[Kernel]) -> list[Kernel]:
    """One side did not record its operators' inputs, so only their names can be compared."""
    groups: defaultdict[str, list[KernelName]] = defaultdict(list)
    for kernel in kernels:
        groups[kernel.names[0].full] += kernel.names
    return [Kernel(sorted(names, key=lambda name: name.shape)) for names in groups.values()]


def _folded_paths(unmatched: list[Kernel]) -> dict[KernelName, str]:
    """Map `step 3/forward` to `step */forward`, where only one side has folded its numbers.

    A baseline of format 1 has not, and a run of one step folds more than a longer one does.
    """
    paths = {kernel.names[0]: NUMBER_OR_FOLDED.split(kernel.names[0].full) for kernel in unmatched}
    known = {tuple(pieces) for pieces in paths.values()}
    # For each family of paths, the sets of places at which some path has a folded number.
    foldings: defaultdict[tuple[str, ...], set[tuple[int, ...]]] = defaultdict(set)
    for pieces in paths.values():
        if places := tuple(n for n in range(1, len(pieces), 2) if pieces[n] == ANY_NUMBER):
            foldings[tuple(pieces[::2])].add(places)
    found = {}
    for name, pieces in paths.items():
        for places in sorted(foldings.get(tuple(pieces[::2]), ()), key=len):
            folded = tuple(ANY_NUMBER if n in places else piece for n, piece in enumerate(pieces))
            if folded in known:
                found[name] = "".join(folded)
    return found


def _stems(unmatched: list[Kernel], kernels: list[Kernel]) -> dict[KernelName, str]:
    """A whole family is joined if any of it is left over, as its numbers may all have moved."""
    stems = {stem(kernel.names[0]) for kernel in unmatched}
    names = [kernel.names[0] for kernel in kernels] if stems else []
    return {name: stem(name) for name in names if stem(name) in stems}


def _unique_short_names(unmatched: list[Kernel], in_base: set[KernelName]) -> dict[KernelName, str]:
    """A kernel whose parameters changed is the same kernel, if no other could be meant."""
    uses = Counter((kernel.title, kernel.names[0] in in_base) for kernel in unmatched)
    return {
        kernel.names[0]: kernel.title
        for kernel in unmatched
        if uses[kernel.title, True] == uses[kernel.title, False] == 1
    }


@cache
def stem(name: KernelName) -> str:
    text = CLONE_SUFFIX.sub("", name.full)
    for pattern, replacement in GENERATED:
        text = pattern.sub(replacement, text)
    return text


def _join(kernels: list[Kernel], key_of: Callable[[Kernel], Hashable], by: str) -> list[Kernel]:
    """Join the kernels of equal key. Those whose key is None stay as they are."""
    groups = defaultdict(list)
    for index, kernel in enumerate(kernels):
        key = key_of(kernel)
        groups[index if key is None else (key, kernel.names[0].shape)].append(kernel)
    return [
        Kernel([name for entry in group for name in entry.names], by, group[0].alias)
        if len(group) > 1
        else group[0]
        for group in groups.values()
    ]


def _merge(uses: list[KernelUse]) -> KernelUse:
    """The quantiles of a mixture are estimated from those of its parts."""
    values = np.concatenate([np.interp(MIXTURE_POINTS, LEVELS, use.quantiles) for use in uses])
    order = np.argsort(values)
    weights = np.cumsum(np.repeat([use.launches for use in uses], len(MIXTURE_POINTS))[order])
    quantiles = np.rint(np.interp(LEVELS, weights / weights[-1], values[order])).astype(np.int64)
    quantiles[0] = min(use.quantiles[0] for use in uses)
    quantiles[-1] = max(use.quantiles[-1] for use in uses)
    launches = [use.kernel_launches for use in uses]
    return KernelUse(
        sum(use.launches for use in uses),
        sum(use.total for use in uses),
        quantiles.tolist(),
        [max(amounts) for amounts in zip(*(use.resources for use in uses), strict=True)],
        sum(use.alone for use in uses),
        sum(use.hidden for use in uses),
        sum(use.wait for use in uses),
        _mean_counters(uses),
        _mean_grid(uses),
        list(dict.fromkeys(name for use in uses for name in use.related)),
        sum(use.copy_time for use in uses),
        ABSENT if ABSENT in launches else sum(launches),
    )


def _mean_grid(uses: list[KernelUse]) -> float:
    if any(use.mean_grid == ABSENT for use in uses):
        return ABSENT
    return sum(use.mean_grid * use.launches for use in uses) / sum(use.launches for use in uses)


def _mean_counters(uses: list[KernelUse]) -> dict[str, float]:
    return {
        name: sum(use.counters[name] * use.launches for use in own)
        / sum(use.launches for use in own)
        for name in dict.fromkeys(name for use in uses for name in use.counters)
        for own in [[use for use in uses if name in use.counters]]
    }
