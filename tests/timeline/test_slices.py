import pytest

MANGLED = "_ZN2ns4gemmILi128EEEvPf"
FULL = "void ns::gemm<128>(float*)"


def test_a_kernels_annotations(run, converted):
    run.kernel(MANGLED, (1, 2), stream=3, queue=4, gpu=1, launch=9, grid=(2**32 - 1, 2, 3))
    assert converted(run).slices[0].args == {
        "corr_id": 9,
        "stream_id": 3,
        "queue": 4,
        "agent": 2,
        "tid": 100,
        "dispatch_id": 1,
        "kernel_id": 1,
        "grid_size": "(4294967295,2,3)",
        "workgroup_size": "(256,1,1)",
        "group_segment_size": 4096,
        "private_segment_size": 16,
        "sgpr_count": 32,
        "vgpr_count": 64,
        "accum_vgpr_count": 4,
        "full_name": FULL,
        "mangled_name": f"{MANGLED}.kd",
    }


def test_a_copys_annotations(run, converted):
    run.copy((1, 2), size=2**33, stream=3, launch=9, queue_id=0, src_address=-4096)
    assert converted(run).slices[0].args == {
        "corr_id": 9,
        "stream_id": 3,
        "src_agent": 0,
        "dst_agent": 1,
        "copy_bytes": 2**33,
        "tid": 100,
        "src_address": 2**64 - 4096,
        "dst_address": 0x7E00_0000_2000,
    }


@pytest.mark.parametrize(
    ("style", "name"), [("short", "gemm<128>"), ("full", FULL), ("mangled", f"{MANGLED}.kd")]
)
def test_kernel_name_styles(style, name, run, converted):
    run.kernel(MANGLED, (1, 2))
    assert converted(run, kernel_names=style).slices[0].name == name


def test_long_names_are_stored_once(run, converted):
    for start in range(50):
        run.kernel(MANGLED, (start, start + 1))
    data = converted(run).bytes
    assert data.count(MANGLED.encode()) == data.count(FULL.encode()) == 1


def test_arguments_never_replace_ours_or_each_other(run, converted):
    run.call("f", (1, 2), args=[("corr_id", "theirs"), ("x", "1"), ("x", "2"), ("none", None)])
    assert converted(run).slices[0].args == {
        "corr_id": 1,
        "corr_id#1": "theirs",
        "x": "1",
        "x#3": "2",
    }


def test_one_call_fans_out_to_all_that_it_launched(run, converted):
    launch = run.call("hipGraphLaunch", (1, 2))
    run.kernel("a", (3, 4), launch=launch)
    run.kernel("b", (5, 6), launch=launch)
    run.copy((7, 8), launch=launch)
    assert [(out.ts, into.ts) for out, into in converted(run).flows] == [(1, 3), (1, 5), (1, 7)]


def test_a_flow_starts_at_the_hsa_call_inside_the_hip_call(run, converted):
    hip = run.call("hipLaunchKernel", (1, 9))
    hsa = run.call("hsa_signal_store_screlease", (4, 5), category="HSA_CORE_API", parent=hip)
    run.kernel("k", (10, 20), launch=hsa)

    ((out, _),) = converted(run).flows

    assert (out.name, out.depth, out.args["parent_corr_id"]) == (
        "hsa_signal_store_screlease",
        1,
        hip,
    )


def test_a_call_is_the_launch_before_a_range_of_the_same_id(run, converted):
    run.range("step", (0, 9), corr_id=5)
    run.kernel("k", (10, 20), launch=run.call("hipLaunchKernel", (1, 2), corr_id=5))
    assert [out.name for out, _ in converted(run).flows] == ["hipLaunchKernel"]


def test_id_zero_links_nothing(run, converted):
    run.kernel("k", (10, 20), launch=run.call("pthread_create", (1, 2), corr_id=0))
    assert converted(run).flows == []


def test_work_that_starts_before_its_launch_has_no_flow(run, converted):
    run.kernel("k", (5, 20), launch=run.call("hipLaunchKernel", (6, 7)))
    trace = converted(run)
    assert (trace.flows, trace.counts) == ([], {"early_start": 1})
