"""The report of `kernels`: a table of verdicts, then a page for each main kernel."""

import shlex

from perfetto_rocm.analysis.kernel_limits.findings import UNITS
from perfetto_rocm.analysis.kernel_limits.fit import RESOURCES, advice
from perfetto_rocm.analysis.kernel_limits.metrics import lacks_input
from perfetto_rocm.analysis.kernel_limits.results import (
    GpuRow,
    HotSpots,
    KernelPage,
    KernelsResult,
    LaunchRow,
    MetricRow,
    OccupancyRow,
    Stall,
)
from perfetto_rocm.model.occupancy import NO_LIMIT
from perfetto_rocm.options.resolving import as_flags
from perfetto_rocm.reports.document import (
    Block,
    Bullets,
    Line,
    Name,
    Paragraph,
    Section,
    Table,
    Title,
    table,
)
from perfetto_rocm.support.numbers import amount, counted, percent

MOST_HOT_ROWS, MOST_LACKING = 10, 5
METHODS = {
    "host_trap": "host-trap PC samples, which have no stall reasons",
    "stochastic": "stochastic PC samples",
    "thread_trace": "cycles of a thread trace",
}


def kernels_blocks(data: KernelsResult, top: int) -> list[Block]:
    pages = (page_blocks(data, number, top) for number in shown_pages(data, top))
    return [*lead_blocks(data, top), *(block for page in pages for block in page)]


def shown_pages(data: KernelsResult, top: int) -> list[int]:
    """Return rows of the kernels. With no main kernel, the longest still gets a page."""
    kernels = data["kernels"]
    if not top:
        return list(range(len(kernels)))
    main = [row for row, kernel in enumerate(kernels) if kernel["is_main"] or not row]
    # Instructions are profiled for the kernels that the user cares about, however short.
    sampled = [row for row, kernel in enumerate(kernels) if kernel["hot_spots"]]
    return sorted({*main[:top], *sampled[:top]})


def headline(data: KernelsResult) -> str:
    kernels = data["kernels"]
    if not kernels:
        return "No kernels"
    if not data["gpus"]:
        return "Instructions, with no recorded launches"
    launched = [kernel for kernel in kernels if kernel["count"]]
    time = amount(sum(kernel["total_ns"] for kernel in kernels))
    gpus = " and ".join(dict.fromkeys(map(gpu_title, data["gpus"])))
    return f"{counted(len(launched), 'kernel')} took {time} on {gpus}"


def gpu_title(gpu: GpuRow) -> str:
    units = gpu["compute_units"]
    details = [gpu["arch"], counted(units, "compute unit") if units else None]
    known = ", ".join(filter(None, details))
    name = gpu["product"] or ("a GPU" if gpu["arch"] else "an unknown GPU")
    return f"{name} ({known})" if known else name


def lead_blocks(data: KernelsResult, top: int) -> list[Block]:
    blocks: list[Block] = [Title(headline(data))]
    if data["scope"]:
        blocks.append(Paragraph(["Scope: ", Name(shlex.join(as_flags(data["scope"])))]))
    if left_out := data["warmup_launches"]:
        blocks.append(Paragraph([f"Warm-up launches left out: {left_out:,}"]))
    if data["warnings"]:
        blocks.append(Bullets([[f"Warning: {warning}"] for warning in data["warnings"]]))
    rows = [
        [
            str(number),
            amount(kernel["total_ns"] if kernel["count"] else None),
            percent(kernel["share"]),
            amount(kernel["occupancy"]["waves_per_simd"], "count"),
            kernel["verdict"]["kind"].replace("_", " "),
            Name(kernel["name"]),
        ]
        for number, kernel in enumerate(data["kernels"], 1)
    ]
    if len(rows) > 1:
        blocks += table("Kernels", "no.,total,share,waves,<verdict,<kernel", rows, top)
    if len(shown_pages(data, top)) < len(rows):
        hint = "The main kernels have a page each. For others, give --kernel-include or --top 0."
        blocks.append(Paragraph([hint]))
    return blocks


def page_blocks(data: KernelsResult, row: int, top: int) -> list[Block]:
    kernel = data["kernels"][row]
    blocks: list[Block] = [Section(f"{row + 1}. ", Name(kernel["name"]))]
    if launch := kernel["launch"]:
        facts = [_time(data, kernel), _shape(kernel, launch), _resources(launch)]
        facts += [_occupancy(kernel["occupancy"]), *_ceilings(kernel)]
        blocks.append(Bullets([[fact] for fact in facts if fact]))
    if kernel["metrics"]:
        blocks += _metric_blocks(kernel, top)
    for spots in kernel["hot_spots"]:
        blocks += _hot_blocks(spots, top and min(top, MOST_HOT_ROWS))
    if kernel["missing"]:
        blocks += [
            Paragraph(["Missing or in doubt:"]),
            Bullets(list(map(_with_code, kernel["missing"]))),
        ]
    if kernel["findings"]:
        lines = [
            [f"{finding['kind']}: {finding['text']} {finding['remedy'] or ''}".rstrip()]
            for finding in kernel["findings"]
        ]
        blocks += [Paragraph(["Findings:"]), Bullets(lines)]
    return [*blocks, Paragraph([f"Verdict: {kernel['verdict']['text']}."])]


def _with_code(text: str) -> Line:
    """Our own sentences mark a command with backticks."""
    pieces = text.split("`")
    return [piece if n % 2 == 0 else Name(piece) for n, piece in enumerate(pieces)]


def _time(data: KernelsResult, kernel: KernelPage) -> str:
    text = f"Time: {counted(kernel['count'], 'launch', 'launches')} of {amount(kernel['mean_ns'])}"
    text += " on average" * (kernel["count"] > 1)
    if kernel["share"] is not None:
        text += f", {percent(kernel['share'])} of all kernel time"
    if len(data["gpus"]) > 1 and kernel["gpu"] is not None:
        text += f", on {gpu_title(data['gpus'][kernel['gpu']])}"
    if 0 < kernel["counted_launches"] < kernel["count"]:
        text += f"; {kernel['counted_launches']:,} with counters"
    return text


def _shape(kernel: KernelPage, launch: LaunchRow) -> str:
    if not launch["workgroup"]:
        return ""
    x, *others = launch["workgroup"]
    size = " x ".join(map(str, [x, *others] if max(others) > 1 else [x]))
    count = counted(launch["workgroups"], "workgroup") if launch["workgroups"] else "workgroups"
    text = f"Launch: {count} of {size}"
    if (rounds := kernel["occupancy"]["rounds"]) is not None:
        text += f"; the GPU holds {kernel['occupancy']['resident_workgroups']:,} at once"
        text += f", so {rounds:,.2f} rounds" * (rounds > 1)
    if kernel["launch_shapes"] > 1:
        text += f" (the main one of {kernel['launch_shapes']:,} shapes"
        time = kernel["total_ns"]
        text += f", with {percent(launch['total_ns'] / time)} of the time)" if time else ")"
    return text


def _resources(launch: LaunchRow) -> str:
    parts = []
    if (vgprs := launch["allocated_vgprs"]) is not None:
        recorded = launch["vgprs"] or 0, launch["accum_vgprs"] or 0
        is_sum = all(recorded) and sum(recorded) == vgprs
        parts.append(
            f"{vgprs} vector registers" + " ({} + {} accumulation)".format(*recorded) * is_sum
        )
    if launch["sgprs"] is not None:
        parts.append(f"{launch['sgprs']} scalar registers")
    lds = f"{launch['lds_part']} LDS" if launch["lds_part"] else "LDS"
    for size, what in ((launch["lds"], lds), (launch["scratch"], "scratch")):
        if size is not None:
            parts.append(f"{amount(size, 'bytes')} of {what}" if size else f"no {what}")
    return f"Uses: {', '.join(parts)}" if parts else ""


def _occupancy(occupancy: OccupancyRow) -> str:
    waves, most = occupancy["at_most"], occupancy["max_waves_per_simd"]
    if occupancy["waves_per_simd"] is None:
        is_telling = waves is not None and waves != most
        return f"Occupancy: at most {waves} of {most} waves per SIMD" * is_telling
    text = f"Occupancy: {waves} of {most} waves per SIMD"
    if occupancy["limited_by"] != NO_LIMIT:
        causes = (name for name, allowed in occupancy["allowed_by"].items() if allowed == waves)
        text += f", limited by {' and '.join(RESOURCES[name] for name in causes)}"
    if (resident := occupancy["resident_waves_per_simd"]) != waves:
        text += f"; whole workgroups fill {resident:g}"
    if occupancy["to_gain_a_wave"]:
        text += f"; more would fit with at most {advice(occupancy['to_gain_a_wave'])}"
    return text


def _ceilings(kernel: KernelPage) -> list[str]:
    loads = [
        f"{UNITS[load['unit']].removeprefix('the ')} {'at least ' * load['is_partial']}"
        f"{load['share']:.0%}"
        for load in kernel["loads"]
    ]
    lines = [f"Loads: {', '.join(loads)}"] if loads else []
    if point := kernel["roofline"]:
        reached, most = point["flops_per_second"], point["attainable_flops_per_second"]
        roof = dtype_title(point["dtype"]) if most == point["compute_ceiling"] else "memory"
        intensity = amount(point["flops_per_byte"], "value")
        lines.append(
            f"Roofline: {amount(reached, 'flops')} at {intensity} operations a byte, "
            f"{reached / most:.0%} of the {roof} roof there"
        )
    return lines


def dtype_title(ceiling: str) -> str:
    return ceiling.replace("_", " ") if ceiling.startswith("vector_") else f"matrix {ceiling}"


def _metric_blocks(kernel: KernelPage, top: int) -> list[Block]:
    def cells(metric: MetricRow) -> list[str]:
        numbers = [amount(metric[key], "value") for key in ("value", "peak")]
        share = percent(metric["share_of_peak"])
        return [Name(metric["name"]), *numbers, metric["unit"], share, metric["missing"] or ""]

    headers = ["<metric", "value", "peak", "<unit", "of peak", "<why not known"]
    lacking = [metric for metric in kernel["metrics"] if lacks_input(metric)]
    hidden = lacking if top and len(lacking) > MOST_LACKING else []
    rows = [cells(metric) for metric in kernel["metrics"] if metric not in hidden]
    width = len(headers) - (not any(row[-1] for row in rows))
    blocks: list[Block] = [Paragraph(["Speed of light:"])]
    blocks += [Table(headers[:width], [row[:width] for row in rows])] * bool(rows)
    more = f"{len(hidden):,} metrics are not known (--top 0 says what each needs)"
    return blocks + [Paragraph([more])] * bool(hidden)


def _hot_blocks(spots: HotSpots, top: int) -> list[Block]:
    def stalls(found: list[Stall]) -> list[str]:
        text = ", ".join(f"{stall['reason']} {stall['share']:.0%}" for stall in found)
        return [text] * bool(spots["stalls"])

    def cut(headers: list[str], rows: list[list[str]]) -> list[Block]:
        return table("", headers, rows, top)[1:]

    lead = ["share", spots["unit"], *["<stalled by"] * bool(spots["stalls"])]
    has_lines, has_addresses = bool(spots["lines"]), spots["instructions"][0]["address"] is not None
    instructions = [
        [
            *(percent(row["share"]), f"{row['weight']:,}", *stalls(row["stalls"])),
            *[f"{row['address'] or 0:#x}"] * has_addresses,
            Name(row["instruction"]),
            *[Name((row["source"] or "").rpartition("/")[2])] * has_lines,
        ]
        for row in spots["instructions"]
    ]
    lines = [
        [
            percent(row["share"]),
            f"{row['weight']:,}",
            *stalls(row["stalls"]),
            Name(row["source"] or "-"),
        ]
        for row in spots["lines"]
    ]
    headers = [*lead, *["address"] * has_addresses, "<instruction", *["<line"] * has_lines]
    about = "Hot source lines:" if lines else "For source lines, compile with -g."
    return [
        Paragraph([f"Hot instructions, in {spots['total']:,} {METHODS[spots['method']]}:"]),
        *cut(headers, instructions),
        Paragraph([about]),
        *cut([*lead, "<line"], lines),
    ]
