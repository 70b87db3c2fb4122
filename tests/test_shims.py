"""The stand-ins for `popcorn_pri` and `kernelbench.distributed_collectives`."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor

from warpjudge.shims import distributed_collectives, problem_globals
from warpjudge.shims import popcorn_inputs as popcorn

every_mode = pytest.mark.parametrize("mode", [None, "large_band", "awkward", "wide"])


@pytest.fixture(autouse=True)
def isolated(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    for variable in [name for name in os.environ if name.startswith("POPCORN2_")]:
        monkeypatch.delenv(variable)
    torch.manual_seed(0)
    yield
    sys.modules.pop("kernelbench", None)
    sys.modules.pop("kernelbench.distributed_collectives", None)


def execute(source: str) -> dict[str, Any]:
    names = problem_globals()
    exec(source, names)
    return names


def outcomes(draw: Callable[[], object]) -> set[object]:
    return {draw() for _ in range(500)}


def assert_row_pointer(row_ptr: Tensor, edges: int, avg_degree: int) -> None:
    assert row_ptr.dtype == torch.int32
    assert (row_ptr[0], row_ptr[-1]) == (0, edges)
    assert set(row_ptr.diff().tolist()) <= set(range(max(1, avg_degree - 8), avg_degree + 9))


def assert_indices(indices: Tensor, stop: int) -> None:
    assert indices.dtype == torch.int32
    assert 0 <= indices.min() <= indices.max() < stop


# Imports


@pytest.mark.parametrize(
    "source",
    [
        "from kernelbench.distributed_collectives import get_rank",
        "from kernelbench.distributed_collectives import *",
        "from kernelbench import distributed_collectives as c; get_rank = c.get_rank",
        "import kernelbench.distributed_collectives as c; get_rank = c.get_rank",
        "import kernelbench; get_rank = kernelbench.distributed_collectives.get_rank",
        "import kernelbench.distributed_collectives\n"
        "get_rank = kernelbench.distributed_collectives.get_rank",
    ],
)
def test_every_import_form_finds_the_shim(source: str) -> None:
    assert execute(source)["get_rank"] is distributed_collectives.get_rank


def test_the_shim_hides_an_installed_kernelbench(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "kernelbench").mkdir()
    for module in ("__init__", "distributed_collectives", "other"):
        (tmp_path / "kernelbench" / f"{module}.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    exec("import kernelbench.distributed_collectives", {})

    assert execute("import kernelbench.distributed_collectives as c")["c"].get_rank() == 0
    with pytest.raises(ModuleNotFoundError):
        execute("import kernelbench.other")


def test_problems_do_not_share_globals() -> None:
    execute("leftover = 1")
    assert problem_globals() == {"popcorn_pri": popcorn}


def test_importing_has_no_side_effects() -> None:
    source = (
        "import sys, warpjudge.shims\n"
        "assert not {'kernelbench', 'torch'} & set(sys.modules)\n"
        "import torch\n"
        "state = torch.get_rng_state()\n"
        "warpjudge.shims.problem_globals()\n"
        "assert torch.equal(state, torch.get_rng_state()) and not torch.cuda.is_initialized()"
    )
    subprocess.run([sys.executable, "-c", source], check=True)


# Collectives


def test_a_launcher_environment_is_ignored(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RANK", "3")
    monkeypatch.setenv("WORLD_SIZE", "8")
    distributed_collectives.maybe_init_process_group()
    assert not torch.distributed.is_initialized()
    assert not distributed_collectives.is_distributed_run()
    assert distributed_collectives.get_rank() == 0
    assert distributed_collectives.get_world_size() == 1


@pytest.mark.parametrize(("has_gpu", "device"), [(True, "cuda:0"), (False, "cpu")])
def test_default_device(has_gpu: bool, device: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    assert distributed_collectives.default_device() == torch.device(device)


# Sizes

POPCORN_PROBLEM = """
import torch

def get_inputs():
    size = popcorn_pri.jitter_int
    return [torch.randn(size(4), size(16), size(48, align=8))]
"""

POPCORN2_PROBLEM = """
import functools, torch

def get_inputs():
    size = functools.partial(popcorn_pri.trial_dim, mode=popcorn_pri.sample_input_mode())
    return [torch.randn(size(4, "R"), size(32, "B"), size(48, "D", align=8))]
"""


@pytest.mark.parametrize(
    ("seed", "popcorn_shape", "popcorn2_shape"),
    [
        (734796314, (3, 18, 48), (4, 33, 48)),
        (576165995, (3, 14, 48), (4, 29, 48)),
        (2197670066, (4, 16, 48), (4, 28, 40)),
        (839703249, (3, 17, 40), (3, 35, 48)),
        (2584932063, (3, 17, 48), (3, 33, 48)),
        (42, (3, 18, 48), (4, 33, 48)),
    ],
)
def test_shapes_match_those_measured_on_popcornbench(
    seed: int, popcorn_shape: tuple[int, ...], popcorn2_shape: tuple[int, ...]
) -> None:
    for source, shape in [(POPCORN_PROBLEM, popcorn_shape), (POPCORN2_PROBLEM, popcorn2_shape)]:
        torch.manual_seed(seed)
        assert execute(source)["get_inputs"]()[0].shape == shape


def test_trial_int_includes_both_ends() -> None:
    assert outcomes(lambda: popcorn.trial_int(-1, 2)) == {-1, 0, 1, 2}


@pytest.mark.parametrize(
    ("default", "options", "sizes"),
    [
        (20, {}, set(range(17, 24))),
        (4, {"min_ratio": 0.5, "max_ratio": 1.5}, set(range(2, 7))),
        (10, {"min_ratio": 1.5}, {15}),
        (1, {}, {1}),
        (2, {"minimum": 5}, {5}),
        (64, {"align": 8}, {48, 56, 64, 72}),
        (3, {"align": 8}, {8}),
    ],
)
def test_jitter_range(default: int, options: dict[str, Any], sizes: set[int]) -> None:
    assert outcomes(lambda: popcorn.jitter_int(default, **options)) == sizes


def test_mode_frequencies() -> None:
    counts = Counter(popcorn.sample_input_mode() for _ in range(2000))
    assert dict(counts) == pytest.approx({"large_band": 1200, "awkward": 600, "wide": 200}, abs=70)


def test_weights_come_from_arguments_then_the_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("POPCORN2_P_LARGE_BAND", "0")
    monkeypatch.setenv("POPCORN2_P_AWKWARD", "5")
    monkeypatch.setenv("POPCORN2_P_WIDE", "0")
    assert outcomes(popcorn.sample_input_mode) == {"awkward"}
    assert outcomes(lambda: popcorn.trial_dim(32, "B")) == {33}
    assert outcomes(lambda: popcorn.sample_input_mode(p_wide=5)) == {"awkward", "wide"}


@pytest.mark.parametrize(("mode", "low", "high"), [("large_band", 18, 22), ("wide", 16, 24)])
def test_trial_dim_range(mode: str, low: int, high: int) -> None:
    assert outcomes(lambda: popcorn.trial_dim(20, mode=mode)) == set(range(low, high + 1))


@pytest.mark.parametrize(
    ("mode", "prefix", "sizes_with_argument"),
    [("large_band", "POPCORN2_JITTER", {4}), ("wide", "POPCORN2_JITTER_WIDE", {4, 5, 6})],
)
def test_ratios_come_from_the_environment(
    mode: str, prefix: str, sizes_with_argument: set[int], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv(f"{prefix}_MIN", "2")
    monkeypatch.setenv(f"{prefix}_MAX", "3")
    assert outcomes(lambda: popcorn.trial_dim(2, mode=mode)) == {4, 5, 6}
    assert outcomes(lambda: popcorn.trial_dim(2, mode=mode, max_ratio=2)) == sizes_with_argument


@pytest.mark.parametrize(
    ("name", "awkward_sizes"),
    [
        ("seq_len", {1: 1, 128: 129, 129: 131, 65536: 65536}),
        ("batch_size", {2: 3, 3: 5, 128: 64}),
        ("K", {64: 65, 9000: 8192}),
        ("num_nodes", {100: 101, 101: 104, 7000: 6144}),
        ("hidden_dim", {31: 31, 32: 40, 40: 47, 1024: 512}),
        ("num_heads", {8: 8}),
    ],
)
def test_awkward_sizes_draw_nothing(name: str, awkward_sizes: dict[int, int]) -> None:
    state = torch.get_rng_state()
    for center, size in awkward_sizes.items():
        assert popcorn.trial_dim(center, name, mode="awkward", align=8, minimum=4) == size
    assert torch.equal(state, torch.get_rng_state())


def test_pair_attention_caps_only_sequences() -> None:
    assert popcorn.trial_dim(88, "seq_len", mode="awkward", pair_attention=True) == 65
    assert popcorn.trial_dim(88, "M", mode="awkward", pair_attention=True) == 89


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: popcorn.trial_int(3, 2), "low <= high"),
        (lambda: popcorn.jitter_int(8, align=0), "align must be at least 1"),
        (lambda: popcorn.jitter_int(8, max_ratio=float("nan")), "size ratios"),
        (lambda: popcorn.trial_dim(8, mode="huge"), "unknown input mode 'huge'"),
        (lambda: popcorn.sample_input_mode(p_wide=-0.1), "weights"),
        (lambda: popcorn.sample_input_mode(p_large_band=0, p_awkward=0, p_wide=0), "weights"),
        (lambda: popcorn.make_csr_graph(0, 4, 8), "num_nodes"),
        (lambda: popcorn.make_csr_scalar_edge_scores(8, -1), "avg_degree"),
        (lambda: popcorn.moe_combine_inputs(64, 16, 0), "fanout"),
    ],
)
def test_bad_arguments(call: Callable[[], object], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("value", ["often", "-1", "nan", "inf"])
def test_bad_environment_value(value: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("POPCORN2_P_WIDE", value)
    with pytest.raises(ValueError, match=f"POPCORN2_P_WIDE .* got '{value}'"):
        popcorn.sample_input_mode()


# Graphs


@every_mode
@pytest.mark.parametrize("avg_degree", [2, 20])
def test_csr_graph(mode: str | None, avg_degree: int) -> None:
    row_ptr, col_idx, features = popcorn.make_csr_graph(100, avg_degree, 32, mode=mode)
    nodes, width = features.shape
    assert 80 <= nodes <= 120 and len(row_ptr) == nodes + 1
    assert width in (24, 32) and features.dtype == torch.float32
    assert_row_pointer(row_ptr, len(col_idx), avg_degree)
    assert_indices(col_idx, nodes)


def test_csr_graph_without_jitter() -> None:
    *_, features = popcorn.make_csr_graph(100, 4, 13, jitter_nodes=False, jitter_feat=False)
    assert features.shape == (100, 13)


@every_mode
def test_edge_weights(mode: str | None) -> None:
    row_ptr, col_idx, weights, features = popcorn.make_csr_graph_with_edge_weights(
        50, 4, 16, mode=mode
    )
    assert weights.shape == col_idx.shape and len(features) == len(row_ptr) - 1


@every_mode
def test_degrees_count_incoming_edges_plus_one(mode: str | None) -> None:
    _, col_idx, features, degrees = popcorn.make_csr_degree_normalized_graph(50, 1, 16, mode=mode)
    incoming = Counter(col_idx.tolist())
    assert degrees.dtype == torch.float32
    assert degrees.tolist() == [incoming[node] + 1 for node in range(len(features))]


@every_mode
def test_fused_attention_graph(mode: str | None) -> None:
    row_ptr, col_idx, scores, values = popcorn.make_csr_fused_attention_value_graph(
        50, 4, 32, mode=mode
    )
    assert scores.shape == col_idx.shape
    assert len(values) == len(row_ptr) - 1 and values.shape[1] % 8 == 0


@every_mode
def test_multihead_graph(mode: str | None) -> None:
    row_ptr, col_idx, weights, features = popcorn.make_csr_multihead_spmm_graph(
        50, 4, 8, 32, mode=mode
    )
    nodes, heads, _ = features.shape
    assert len(row_ptr) == nodes + 1 and weights.shape == (len(col_idx), heads)
    assert_row_pointer(row_ptr, len(col_idx), 4)
    assert_indices(col_idx, nodes)


@pytest.mark.parametrize(
    ("defaults", "heads", "widths"),
    [((4, 16), {4, 8}, {16, 32}), ((24, 96), {16}, {64}), ((99, 999), {4, 8, 16}, {16, 32, 64})],
)
def test_head_shapes(defaults: tuple[int, int], heads: set[int], widths: set[int]) -> None:
    shapes = outcomes(lambda: popcorn.make_csr_multihead_spmm_graph(2, 1, *defaults)[3].shape[1:])
    assert shapes == {(count, width) for count in heads for width in widths}


@every_mode
def test_edge_scores(mode: str | None) -> None:
    row_ptr, scores = popcorn.make_csr_scalar_edge_scores(50, 12, mode=mode)
    assert scores.ndim == 1
    assert_row_pointer(row_ptr, len(scores), 12)

    row_ptr, scores = popcorn.make_csr_multihead_edge_scores(50, 12, 4, mode=mode)
    assert scores.shape[1:] in [(4,), (8,)]
    assert_row_pointer(row_ptr, len(scores), 12)


# Mixture of experts


@every_mode
def test_dispatch_gives_slots_in_arrival_order(mode: str | None) -> None:
    hidden, expert_idx, slot_idx, offsets = popcorn.moe_dispatch_inputs(256, 64, 8, mode=mode)
    experts = expert_idx.tolist()
    assert len(hidden) == len(experts)
    assert_indices(expert_idx, len(offsets) - 1)
    assert slot_idx.dtype == offsets.dtype == torch.int32
    assert slot_idx.tolist() == [experts[:i].count(expert) for i, expert in enumerate(experts)]
    assert offsets.tolist() == [int((expert_idx < e).sum()) for e in range(len(offsets))]


@pytest.mark.parametrize(("asked", "experts"), [(1, 2), (1000, 65)])
def test_dispatch_clamps_the_expert_count(asked: int, experts: int) -> None:
    *_, offsets = popcorn.moe_dispatch_inputs(64, 16, asked, mode="awkward")
    assert len(offsets) == experts + 1


@every_mode
def test_combine_gates_sum_to_one(mode: str | None) -> None:
    inputs: list[Any] = popcorn.moe_combine_inputs(256, 64, 4, mode=mode)
    hidden, token_idx, gates, tokens = inputs
    assert type(tokens) is int
    assert token_idx.shape == gates.shape == (len(hidden),)
    assert_indices(token_idx, tokens)
    torch.testing.assert_close(gates.view(tokens, -1).sum(dim=1), torch.ones(tokens))
    if mode == "awkward":
        assert hidden.shape == (257 * 4, 72)
    else:
        assert tokens % 64 == 0 and hidden.shape[1] % 16 == 0


# Draw order


def make_inputs(generator: str, arguments: tuple[int, ...]) -> list[Any]:
    torch.manual_seed(7)
    return list(getattr(popcorn, generator)(*arguments))


@pytest.mark.parametrize(
    ("generator", "arguments", "checksums"),
    [
        ("make_csr_degree_normalized_graph", (9, 2, 16), [13052, 1500, 155.72, 582.0]),
        ("make_csr_fused_attention_value_graph", (9, 2, 16), [13052, 1500, 76.89, 180.28]),
        ("make_csr_graph", (9, 2, 16), [13052, 1500, 155.72]),
        ("make_csr_graph_with_edge_weights", (9, 2, 16), [13052, 1500, 76.89, 155.72]),
        ("make_csr_multihead_edge_scores", (9, 2, 4), [18403, 248.31]),
        ("make_csr_multihead_spmm_graph", (9, 2, 4, 16), [18403, 1648, 216.97, 1358.5]),
        ("make_csr_scalar_edge_scores", (9, 2), [13052, 70.72]),
        ("moe_combine_inputs", (64, 16, 3), [3245.07, 272414, 32.19, 4096]),
        ("moe_dispatch_inputs", (64, 16, 4), [1074.34, 220, 5456, 7824]),
    ],
)
def test_a_seed_gives_popcornbench_values(
    generator: str, arguments: tuple[int, ...], checksums: list[float]
) -> None:
    """The checksums, each input's sum of squares, were measured on PopcornBench's generators."""
    inputs = make_inputs(generator, arguments)
    sums = [float(torch.as_tensor(value).double().square().sum()) for value in inputs]
    assert sums == pytest.approx(checksums, abs=0.05)


def test_the_default_device_does_not_divert_draws() -> None:
    expected = make_inputs("moe_dispatch_inputs", (64, 16, 4))
    with torch.device("meta"):
        actual = make_inputs("moe_dispatch_inputs", (64, 16, 4))
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
