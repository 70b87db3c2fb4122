"""Bad input names its cause, and nothing is written."""

import pytest
import torch

from warpjudge import vrank

# Each takes x of shape (4, 6) and out of shape (6,).
BAD_CALLS = [
    (lambda x, out: vrank.sum(x.int(), out=out), TypeError, "dtype torch.int32"),
    (lambda x, out: vrank.sum(3.0, out=out), TypeError, "must be a tensor"),
    (lambda x, out: vrank.sum([x[0], None], out=out), TypeError, "a rank must be a tensor"),
    (lambda x, out: vrank.sum(x.to_sparse(), out=out), TypeError, "dense"),
    (lambda x, out: vrank.sum(x.to("meta")), ValueError, "device meta"),
    (lambda x, out: vrank.sum(x, 2, out=out), IndexError, r"dim 2 .* shape \(4, 6\)"),
    (lambda x, out: vrank.sum(x, -3, out=out), IndexError, "dim -3"),
    (lambda x, out: vrank.sum(x[0, 0]), IndexError, r"shape \(\)"),
    (lambda x, out: vrank.sum(x, (0, 1), out=out), TypeError, "integer"),
    (lambda x, out: vrank.sum([], out=out), ValueError, "empty"),
    (lambda x, out: vrank.sum(list(x), 1, out=out), ValueError, "dim must be 0"),
    (lambda x, out: vrank.sum([x[0], x[1, :5]], out=out), ValueError, "rank 1 has shape"),
    (lambda x, out: vrank.sum([x[0], x[1].half()], out=out), TypeError, "rank 1 has dtype"),
    (lambda x, out: vrank.sum(x, out=out[:5]), ValueError, r"out has shape \(5\)"),
    (lambda x, out: vrank.sum(x, out=out[None]), ValueError, "out has shape"),
    (lambda x, out: vrank.sum(x.half(), out=out), TypeError, "out has dtype"),
    (lambda x, out: vrank.sum(x, out=x[3]), ValueError, "out overlaps the input"),
    (lambda x, out: vrank.sum(list(x), out=x[3]), ValueError, "out overlaps the input"),
    (lambda x, out: vrank.sum(x, out=out[:1].expand(6)), ValueError, "out overlaps itself"),
    (lambda x, out: vrank.sum(x, weights=out[:4], out=out), ValueError, "overlaps the weights"),
    (lambda x, out: vrank.sum(x, weights=x[0], out=out), ValueError, "there are 4 ranks"),
    (lambda x, out: vrank.sum(x, weights=[1] * 4, out=out), TypeError, "weights must be a tensor"),
    (lambda x, out: vrank.all_reduce_(x, op="median"), ValueError, "not median"),
    (lambda x, out: vrank.all_reduce_(x, op="max", weights=out[:4]), ValueError, "no weights"),
    (lambda x, out: vrank.all_reduce_(x, weights=x[0, :4]), ValueError, "weights overlap"),
    (lambda x, out: vrank.all_reduce_(out.expand(3, 6)), ValueError, "ranks overlap"),
    (lambda x, out: vrank.all_reduce_([x[0], x[1], x[0]]), ValueError, "ranks overlap"),
    (lambda x, out: vrank.all_reduce_([out[:4], out[2:]]), ValueError, "ranks overlap"),
    # These take the way through the dispatcher.
    (lambda x, out: vrank.sum(x.requires_grad_(), 2), IndexError, "dim 2"),
    (lambda x, out: vrank.sum(x.requires_grad_(), out=out[None]), ValueError, "out has shape"),
    (lambda x, out: vrank.sum(x.half().requires_grad_(), out=out), TypeError, "out has dtype"),
    (lambda x, out: vrank.all_reduce_(x.requires_grad_()), RuntimeError, "leaf"),
    (lambda x, out: vrank.all_reduce_([out, x[0].clone().requires_grad_()]), RuntimeError, "leaf"),
    (lambda x, out: vrank.all_reduce_([out[:3], out[1::2]]), ValueError, "ranks overlap"),
    (lambda x, out: vrank.all_reduce_([out, x[0, :1].expand(6)]), ValueError, "ranks overlap"),
    (lambda x, out: vrank.sum([x[0, :4], x[:, 5]], out=x[0, :4]), ValueError, "overlaps the input"),
    (lambda x, out: vrank.sum(x.requires_grad_(), out=out[:1].expand(6)), ValueError, "itself"),
    (lambda x, out: vrank.sum([x[0].requires_grad_(), out.to("meta")]), ValueError, "meta"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS, ids=[c[2] for c in BAD_CALLS])
def test_bad_call(device, call, error, message):
    x, out = torch.randn(4, 6, device=device), torch.randn(6, device=device)
    x_before, out_before = x.clone(), out.clone()
    with pytest.raises(error, match=message):
        call(x, out)
    assert torch.equal(x, x_before)
    assert torch.equal(out, out_before)


def test_mixed_devices(cuda):
    x = torch.randn(4, 6, device=cuda)
    with pytest.raises(ValueError, match="out has device cpu"):
        vrank.sum(x, out=torch.empty(6))
    with pytest.raises(ValueError, match="weights has device cpu"):
        vrank.sum(x, weights=torch.ones(4))
    with pytest.raises(ValueError, match="rank 1 has device cpu"):
        vrank.sum([x[0], x[1].cpu()])


def test_weights_without_storage(device):
    weights = torch.ones(2, device=device)
    weights.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="weights has no storage"):
        vrank.sum(torch.ones(2, 3, device=device), weights=weights)
