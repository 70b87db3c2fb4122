"""Builds a C function without PyTorch's headers, which takes a second and not a minute."""

import ctypes

import torch
from torch.utils.cpp_extension import load_inline

_TYPES = {int: ctypes.c_long, float: ctypes.c_float}


def function_of(name, source, unroll):
    """It takes tensors as pointers, whole numbers as `long` and fractions as `float`."""
    flags = ["-O3", "-march=native", "-fopenmp", "-fno-math-errno", "-funroll-loops"]
    path = load_inline(
        name,
        source,
        extra_cflags=[*flags, f"--param=max-unroll-times={unroll}"],
        extra_ldflags=["-fopenmp"],
        is_python_module=False,
        no_implicit_headers=True,
    )
    function = getattr(ctypes.CDLL(path), name)

    def passed(value):
        if isinstance(value, torch.Tensor):
            return ctypes.c_void_p(value.data_ptr())
        return _TYPES[type(value)](value)

    return lambda *values: function(*map(passed, values))
