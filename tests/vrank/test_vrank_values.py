"""Results against float64, over shapes, layouts and types."""

import math
import random

import pytest
import torch

from warpjudge import vrank

EAGER = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}


def exact(op, x, dim, weights=None):
    x = x.double().movedim(dim, -1)
    if weights is None:
        return EAGER[op](x, -1)
    total = (x * weights.double()).sum(-1)
    return total / weights.double().sum() if op == "mean" else total


def assert_right(result, op, x, dim, weights=None):
    """Allows one rounding to the result's type, and a few in the accumulator."""
    expected = exact(op, x, dim, weights)
    assert (result.shape, result.dtype, result.device) == (expected.shape, x.dtype, x.device)
    bound = 0.0
    if op in ("sum", "mean"):
        info = torch.finfo(x.dtype)
        accumulator = torch.finfo(torch.promote_types(x.dtype, torch.float32))
        rounding = info.eps / 2 * expected.abs().clamp(min=info.smallest_normal)
        bound = rounding + 8 * accumulator.eps * exact(op, x.abs(), dim, weights)
    assert bool(((result.double() - expected).abs() <= bound).all()), (op, x.shape, x.stride(), dim)


def random_view(rng, shape, dtype, device):
    """Returns a view of the given shape, and its storage, which is NaN outside the view."""
    order = list(range(len(shape)))
    if rng.random() < 0.3:
        rng.shuffle(order)
    strides, extent = [0] * len(shape), rng.choice([1] * 7 + [2])
    for axis in reversed(order):
        strides[axis] = extent
        extent = extent * shape[axis] + rng.choice([0] * 6 + [1, 8])
    offset = rng.choice([0, 0, 0, 1, 3, 8])
    storage = torch.full((offset + extent,), math.nan, dtype=dtype, device=device)
    view = storage.as_strided(shape, strides, offset)
    view.copy_(torch.randn(shape, dtype=torch.float64, device=device))
    return view, storage


def random_case(rng):
    while True:
        shape = [
            rng.choice([1, 2, 3, 7, 8, 24, 64, 255, 1024, 4099]) for _ in range(rng.randrange(4))
        ]
        dim = rng.randint(0, len(shape))
        shape.insert(dim, rng.choice([1, 2, 3, 4, 7, 8, 9, 33, 130, 1000, 20011]))
        if math.prod(shape) <= 400_000:
            return shape, dim, rng.choice(list(EAGER))


def random_weights(rng, op, x, dim):
    if op in ("max", "min") or rng.random() < 0.6:
        return None
    dtype = rng.choice([x.dtype, torch.float32])
    return (torch.rand(x.shape[dim], device=x.device) + 0.1).to(dtype)


def reduce(op, ranks, dim, weights, **options):
    return getattr(vrank, op)(
        ranks, dim, **options, **({} if weights is None else {"weights": weights})
    )


def test_random_views(device, dtype):
    rng = random.Random(f"views {dtype}")
    for _ in range(150):
        shape, dim, op = random_case(rng)
        x, _ = random_view(rng, shape, dtype, device)
        weights = random_weights(rng, op, x, dim)
        result = reduce(op, x, dim - rng.choice([0, len(shape)]), weights)
        assert result.is_contiguous()
        assert_right(result, op, x, dim, weights)


def test_random_outs_are_written_and_nothing_beside_them(device, dtype):
    rng = random.Random(f"outs {dtype}")
    for _ in range(60):
        shape, dim, op = random_case(rng)
        x, _ = random_view(rng, shape, dtype, device)
        out, storage = random_view(rng, shape[:dim] + shape[dim + 1 :], dtype, device)
        assert reduce(op, x, dim, None, out=out) is out
        assert_right(out, op, x, dim)
        assert (~storage.isnan()).sum() == out.numel()


def test_random_lists(device, dtype):
    rng = random.Random(f"lists {dtype}")
    for _ in range(50):
        shape, dim, op = random_case(rng)
        shape[dim] = min(shape[dim], 1000)
        x, _ = random_view(rng, shape, dtype, device)
        ranks = x.unbind(dim) if rng.random() < 0.5 else [rank.clone() for rank in x.unbind(dim)]
        weights = random_weights(rng, op, x, dim)
        assert_right(reduce(op, ranks, 0, weights), op, x, dim, weights)


def test_random_all_reduces(device, dtype):
    rng = random.Random(f"all-reduce {dtype}")
    for _ in range(80):
        shape, dim, op = random_case(rng)
        x, storage = random_view(rng, shape, dtype, device)
        before, weights = x.clone(), random_weights(rng, op, x, dim)
        if shape[dim] <= 130 and rng.random() < 0.4:
            vrank.all_reduce_(x.unbind(dim), op=op, weights=weights)
        else:
            assert vrank.all_reduce_(x, dim, op=op, weights=weights) is x
        assert_right(x.select(dim, 0), op, before, dim, weights)
        assert torch.equal(x, x.narrow(dim, 0, 1).expand_as(x))
        assert (~storage.isnan()).sum() == x.numel()


# Large enough to fill a GPU, or to be split among its blocks.
LARGE = [
    ((2, 1 << 20), 0),
    ((5, (1 << 20) + 3), 0),
    ((19, 1 << 20), 0),
    ((50, 6, 8195), 1),
    ((70000, 2, 8), 1),
    ((1024, 4096), 0),
    ((16411, 256), 0),
    ((16411, 255), 0),
    ((3001, 8960), 0),
    ((25013, 1032), 0),
    ((1 << 19, 8), 0),
    ((1 << 20, 3), 0),
    ((3, 9001, 128), 1),
    (((1 << 22) + 5,), 0),
    ((3, 1000003), 1),
]


@pytest.mark.parametrize(("shape", "dim"), LARGE, ids=str)
def test_large_shapes_on_a_gpu(cuda, dtype, shape, dim):
    x = torch.randn(shape, dtype=dtype, device=cuda)
    weights = torch.rand(shape[dim], device=cuda)
    for op, w in [("mean", None), ("mean", weights), ("max", None), ("min", None)]:
        result = reduce(op, x, dim, w)
        assert_right(result, op, x, dim, w)
        assert torch.equal(result, reduce(op, x, dim, w))
        everywhere = vrank.all_reduce_(x.clone(), dim, op=op, weights=w)
        assert_right(everywhere.select(dim, -1), op, x, dim, w)
        assert torch.equal(everywhere, everywhere.narrow(dim, 0, 1).expand_as(x))


ALIGNED_SHAPES = [(8, 4096), (200, 4096), (4096, 512), (1 << 22, 4)]
OTHER_LAYOUTS = [((8, 600001), 0), ((20000, 255), 0), ((1000, 4099), 0), ((512, 8192), 1)]


def assert_error_is_at_most_twice_pytorchs(device, shape, dim, offset):
    # Several draws, as the error of a few outputs is too noisy to compare.
    squares = torch.zeros(2, dtype=torch.float64, device=device)
    for _ in range(3 if device.type == "cpu" else 16):
        x = torch.rand(shape, device=device) - 0.5 + offset
        expected = x.mean(dim, dtype=torch.float64)
        squares += (torch.stack([vrank.mean(x, dim), x.mean(dim)]) - expected).square().sum(1)
    ours, theirs = squares.sqrt()
    assert ours <= 2 * theirs


@pytest.mark.parametrize(
    ("shape", "dim"), [(s, 0) for s in ALIGNED_SHAPES] + OTHER_LAYOUTS, ids=str
)
@pytest.mark.parametrize("offset", [0, 1], ids=["centred", "positive"])
def test_error_is_at_most_twice_pytorchs(device, shape, dim, offset):
    assert_error_is_at_most_twice_pytorchs(device, shape, dim, offset)


@pytest.mark.parametrize("shape", [(8000, 11001), (60000, 1001)], ids=str)
@pytest.mark.parametrize("offset", [0, 1], ids=["centred", "positive"])
def test_long_chains_of_additions_on_a_gpu(cuda, shape, offset):
    assert_error_is_at_most_twice_pytorchs(cuda, shape, 0, offset)


def test_tiny_weights_do_not_overflow_a_mean(device):
    weights = torch.tensor([-90.0, -91.0]).exp().to(device)
    assert vrank.mean(torch.ones(2, 3, device=device), weights=weights).tolist() == [1, 1, 1]


def test_narrow_types_round_once(device):
    x = torch.tensor([256, 1, 1, 1, 1, 1, 1, 1], dtype=torch.bfloat16, device=device)
    assert vrank.sum(x) == 264  # Adding in bfloat16 gives 256.


def test_a_half_mean_does_not_overflow(device):
    assert vrank.mean(torch.full((3,), 40000, dtype=torch.float16, device=device)) == 40000


def test_a_float_mean_overflows_where_its_sum_does(device):
    assert vrank.mean(torch.full((3,), 3e38, device=device)) == math.inf


@pytest.mark.parametrize("op", EAGER)
@pytest.mark.parametrize("shape", [(3, 8), (5, 40000), (3, 40001), (3000, 8), (300, 7)], ids=str)
def test_nan_and_infinities(device, dtype, op, shape):
    x = torch.zeros(shape, dtype=dtype, device=device)
    x[0, 0] = x[-1, 1] = x[1, -1] = math.nan
    x[1, 2] = x[0, 4] = math.inf
    x[2, 3] = x[-1, 4] = x[:, 5] = -math.inf
    for view, dim in [(x, 0), (x.T.contiguous(), 1)]:
        result = getattr(vrank, op)(view, dim)
        torch.testing.assert_close(result, EAGER[op](view, dim), equal_nan=True, rtol=0, atol=0)


@pytest.mark.parametrize("columns", [3, 40000, 40001])
def test_zero_ranks(device, dtype, columns):
    x = torch.empty(0, columns, dtype=dtype, device=device)
    assert torch.equal(vrank.sum(x), x.new_zeros(columns))
    assert vrank.mean(x).isnan().all()
    assert vrank.mean(x, weights=x.new_empty(0)).isnan().all()
    assert vrank.all_reduce_(x) is x
    with pytest.raises(ValueError, match="at least one rank"):
        vrank.max(x)


@pytest.mark.parametrize("op", EAGER)
def test_empty_outputs(device, op):
    assert getattr(vrank, op)(torch.empty(36, 0, device=device)).shape == (0,)
    assert getattr(vrank, op)([torch.empty(2, 0, device=device)] * 3).shape == (2, 0)


def test_broadcast_inputs(device):
    x = torch.randn(5, 1, 40, device=device).expand(5, 300, 40)
    for dim in range(3):
        assert_right(vrank.sum(x, dim), "sum", x, dim)


def test_many_axes_that_do_not_merge(device):
    x = torch.randn([2] * 14, device=device).permute(*reversed(range(14)))
    assert_right(vrank.mean(x, 5), "mean", x, 5)


def test_a_list_whose_strides_differ(device):
    ranks = [torch.randn(6, 9, device=device), torch.randn(9, 6, device=device).T]
    expected = ranks[0] + ranks[1]
    assert torch.equal(vrank.sum(ranks), expected)
    vrank.all_reduce_(ranks)
    assert all(torch.equal(rank, expected) for rank in ranks)


@pytest.mark.parametrize("columns", [(1 << 31) + 8, (1 << 30) + 8, (1 << 30) + 1])
def test_more_than_2_to_the_31_elements_on_a_gpu(cuda, columns):
    if torch.cuda.mem_get_info()[0] < 24 << 30:
        pytest.skip("needs 24 GiB of free GPU memory")
    x = torch.randn(2, columns, dtype=torch.bfloat16, device=cuda)
    assert torch.equal(vrank.sum(x), x[0] + x[1])
    assert vrank.max(x.view(-1)) == x.max()


def test_offsets_beyond_2_to_the_31(device):
    # Untouched pages cost nothing on a CPU.
    storage = torch.empty((1 << 31) + 64, dtype=torch.bfloat16, device=device)
    x = storage.as_strided((3, 64), (1 << 30, 1)).copy_(torch.randn(3, 64))
    for dim in range(2):
        assert_right(vrank.sum(x, dim), "sum", x, dim)


@pytest.mark.parametrize(
    "shape", [(8, 100000), (177, 1737), (700, 4099), (5000, 300), (200000, 8), (1000000,)], ids=str
)
def test_bits_do_not_depend_on_the_thread_count(shape):
    x, threads = torch.randn(shape), torch.get_num_threads()
    expected = vrank.mean(x)
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert torch.equal(vrank.mean(x), expected)
    finally:
        torch.set_num_threads(threads)


ROUTES = {
    "tiny_kernel": ((4, 768), 0),
    "wide_kernel": ((8, 1 << 20), 0),
    "unaligned_kernel": ((8, (1 << 21) + 1), 0),
    "staggered_kernel": ((4096, 255), 0),
    "TallItem": ((4096, 256), 0),
    "PackItem": ((6, 4096, 256), None),
    "GatheredItem": ((4096, 7), 0),
    "InnermostItem": ((255, 4097), 1),
}


@pytest.mark.parametrize("kernel", ROUTES)
def test_each_gpu_route_is_one_launch(cuda, dtype, kernel):
    shape, dim = ROUTES[kernel]
    x = torch.randn(shape, dtype=dtype, device=cuda)
    ranks, dim = (x.unbind(), 0) if dim is None else (x, dim)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        result = vrank.mean(ranks, dim)
        torch.cuda.synchronize()
    on_device = [e.name for e in profiler.events() if e.device_type.name == "CUDA"]
    assert [kernel in name for name in on_device] == [True]
    assert_right(result, "mean", x, dim)


@pytest.mark.parametrize("ranks", range(1, 10))
def test_each_unrolled_rank_count_on_a_gpu(cuda, dtype, ranks):
    for shape in [(ranks, 1001), (3, ranks, 40000)]:
        x = torch.randn(shape, dtype=dtype, device=cuda)
        weights = torch.rand(ranks, device=cuda) + 0.1
        for op, w in [("sum", None), ("min", None), ("mean", weights), ("sum", weights.to(dtype))]:
            assert_right(reduce(op, x, -2, w), op, x, -2, w)


@pytest.mark.parametrize("shift", range(8))
def test_each_misalignment_of_long_rows_on_a_gpu(cuda, dtype, shift):
    columns = 8192 + 3 * shift + 1
    x = torch.randn(shift + 200 * 5 * columns, dtype=dtype, device=cuda)[shift:].view(200, 5, -1)
    storage = torch.full((200 * columns + 16,), math.nan, dtype=dtype, device=cuda)
    out = storage[7 - shift :][: 200 * columns].view(200, columns)
    assert_right(vrank.sum(x, 1, out=out), "sum", x, 1)
    assert (~storage.isnan()).sum() == out.numel()


@pytest.mark.parametrize(
    "shape", [(9, 33), (131, 1001), (25, 100001), (50, 300001), (30011, 130)], ids=str
)
def test_staggered_rows_on_a_gpu(cuda, dtype, shape):
    ranks, columns = shape
    weights = torch.rand(ranks, device=cuda) + 0.1
    cases = [("mean", None), ("min", None), ("mean", weights), ("sum", weights.to(dtype))]
    # Every offset into a pack and every period of the offsets, with NaN around each row.
    for shift in range(8):
        storage = torch.full((8 + ranks * (columns + shift),), math.nan, dtype=dtype, device=cuda)
        x = storage.as_strided(shape, (columns + shift, 1), 3 * shift % 8).normal_()
        op, w = cases[(shift + shift // 4) % 4]
        result = reduce(op, x, 0, w)
        assert_right(result, op, x, 0, w)
        assert torch.equal(result, reduce(op, x, 0, w))
