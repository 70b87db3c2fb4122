"""What kind of rounding error each of PyTorch's operators has in an honest kernel."""

import enum
import functools
from typing import Any

import torch

# The largest relative error of one operation. That of the two wide types is far above their last
# bit, to leave room for another order, for fast-math instructions and for short constants.
ROUNDING = {
    torch.bfloat16: 2.0**-8,
    torch.float16: 2.0**-11,
    torch.float32: 2.0**-16,
    torch.complex64: 2.0**-16,
    torch.float64: 2.0**-40,
    torch.complex128: 2.0**-40,
}
# An angle's error is multiplied by its size, so kernels compute it with care.
ANGLE_ROUNDING = 2.0**-20
TF32_ROUNDING = 2.0**-10  # since kernels may cut the lower bits off, and not round them


class Kind(enum.Enum):
    EXACT = enum.auto()  # copies, selects or draws
    CAST = enum.auto()
    STEP = enum.auto()  # exact, but jumps where its operand crosses a threshold
    RELATIVE = enum.auto()  # one rounding of the result
    TERMS = enum.auto()  # combines many terms, each of which may be rounded
    PRODUCT = enum.auto()  # the same, on tensor cores
    EXPONENTIAL = enum.auto()  # may be approximated, with a relative error
    FUNCTION = enum.auto()  # may be approximated, with an absolute error
    SLOPE = enum.auto()  # a gradient times such a function's derivative
    OTHER = enum.auto()


_NAMES = {
    Kind.EXACT: """
        abs neg relu clamp clamp_min clamp_max hardtanh threshold max min amax amin aminmax maximum
        minimum fmax fmin cummax cummin median nanmedian kthvalue mode topk sort where masked_fill
        masked_select masked_scatter clone cat stack flip roll repeat repeat_interleave tril triu
        index index_select index_copy index_fill gather scatter take embedding fill zero one_hot
        zeros ones full eye zeros_like ones_like full_like new_zeros new_ones new_full scalar_tensor
        constant_pad_nd reflection_pad replication_pad max_pool_with_indices adaptive_max_pool
        max_unpool upsample_nearest _upsample_nearest_exact pixel_shuffle pixel_unshuffle im2col
        channel_shuffle diag_embed slice_scatter select_scatter nan_to_num copysign sign sgn
        lift_fresh lift_fresh_copy _unsafe_view _unsafe_index complex _conj_physical set resize
        rand randn rand_like randn_like uniform normal bernoulli exponential multinomial
        _cudnn_rnn_flatten_weight threshold_backward hardtanh_backward slice_backward
        select_backward
    """,
    Kind.CAST: "_to_copy copy",
    Kind.STEP: "round floor ceil trunc frac remainder fmod floor_divide heaviside",
    Kind.RELATIVE: """
        add sub rsub mul div reciprocal sqrt rsqrt square leaky_relu _prelu_kernel native_dropout
        arange linspace leaky_relu_backward native_dropout_backward nll_loss_backward
    """,
    Kind.TERMS: """
        sum nansum mean cumsum prod cumprod var std var_mean std_mean linalg_vector_norm norm trace
        dot vdot avg_pool _adaptive_avg_pool native_layer_norm native_group_norm native_batch_norm
        _native_batch_norm_legit _native_batch_norm_legit_no_training cudnn_batch_norm
        _fused_rms_norm nll_loss_forward _linalg_eigh _linalg_svd linalg_qr
        linalg_cholesky_ex linalg_inv_ex _linalg_solve_ex linalg_solve_triangular _linalg_det
        embedding_dense_backward
    """,
    Kind.PRODUCT: """
        mm bmm mv addmm addmv baddbmm addbmm _addmm_activation convolution _convolution _scaled_mm
    """,
    Kind.EXPONENTIAL: "exp exp2 sinh cosh pow _softmax _safe_softmax",
    Kind.FUNCTION: """
        tanh sigmoid erf erfc gelu silu mish softplus elu celu log_sigmoid_forward log log2 log10
        log1p expm1 sin cos atan atan2 asin acos _log_softmax logsumexp logaddexp logcumsumexp
        hardswish hardsigmoid
    """,
    Kind.SLOPE: """
        gelu_backward silu_backward mish_backward softplus_backward elu_backward tanh_backward
        sigmoid_backward log_sigmoid_backward hardswish_backward
    """,
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

# Their result moves by the operand's absolute error, so no kernel may keep that in a narrower type.
TURNING = {"sin", "cos", "tan", "polar"}
AMPLIFYING = {*TURNING, "exp", "exp2"}
INDEXING = {"embedding", "gather", "take", "one_hot", "scatter", "scatter_add", "scatter_reduce"}


def _softmax_backward(gradient: Any, chances: Any, dim: int, dtype: torch.dtype) -> Any:
    return (chances * (gradient - (gradient * chances).sum(dim, keepdim=True))).to(dtype)


def _log_softmax_backward(gradient: Any, logs: Any, dim: int, dtype: torch.dtype) -> Any:
    return (gradient - logs.exp() * gradient.sum(dim, keepdim=True)).to(dtype)


# Their elements differ in size by many powers of ten, so one level of noise would hide most.
IN_STEPS: dict[str, Any] = {
    "_softmax_backward_data": _softmax_backward,
    "_log_softmax_backward_data": _log_softmax_backward,
}


@functools.cache
def name_of(operator: Any) -> str:
    """Without what marks it as working in place, or on so many dimensions."""
    name: str = operator._schema.name.partition("::")[2].removesuffix("_")
    return name.replace("1d", "").replace("2d", "").replace("3d", "")


@functools.cache
def kind_of(operator: Any) -> Kind:
    name = name_of(operator)
    if operator.namespace != "aten":
        return Kind.OTHER
    if "_scaled_dot_product" in name:
        return Kind.PRODUCT
    return Kind.EXACT if "empty" in name else _KINDS.get(name, Kind.OTHER)


def is_float8(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.itemsize == 1


def arguments_by_name(
    operator: Any, args: tuple[object, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    given = {parameter.name: parameter.default_value for parameter in operator._schema.arguments}
    return given | dict(zip(given, args, strict=False)) | kwargs
