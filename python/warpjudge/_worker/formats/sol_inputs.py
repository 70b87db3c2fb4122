"""Draws a workload's inputs as SOL-ExecBench and FlashInfer-Bench do."""

import math
import re
from collections.abc import Callable
from typing import Any

import torch

from warpjudge._worker import failures

Spec = dict[str, Any]  # a tensor's name, dtype, shape and description

_WIDE_FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
_BINARY_MASKS = ("x_mask", "text_mask", "aspect_ratio_mask", "drop_mask", "attention_mask")
_BINARY_PHRASES = ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")
_DECAYS = {"A": (-1.0, -0.001), "A_log": (-5.0, -1.0), "A_cumsum": (-0.1, 0.0), "g": (-5.0, 0.0)}
_FLOAT4_MIDPOINTS = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0)  # between its eight magnitudes


def dtype_of(tensor: Spec) -> torch.dtype:
    name = "float4_e2m1fn_x2" if tensor["dtype"] == "float4_e2m1" else tensor["dtype"]
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def shape_of(tensor: Spec, sizes: dict[str, int]) -> list[int]:
    return [sizes[axis] if isinstance(axis, str) else axis for axis in tensor["shape"] or []]


def draw(
    definition: dict[str, Any],
    workload: dict[str, Any],
    draw_custom: Callable[..., Any] | None,
    device: torch.device,
) -> tuple[object, ...]:
    listed, sizes = workload["given"]["inputs"], workload["sizes"]
    kinds = {
        one["name"]: (listed.get(one["name"]) or {}).get("type") for one in definition["inputs"]
    }
    custom = {}
    if draw_custom and "custom" in kinds.values():
        scalars = {name: listed[name]["value"] for name, kind in kinds.items() if kind == "scalar"}
        custom = draw_custom(sizes | scalars, device)

    def value_of(tensor: Spec) -> object:
        name, shape, dtype = tensor["name"], shape_of(tensor, sizes), dtype_of(tensor)
        if kinds[name] == "scalar":
            return listed[name]["value"]
        if kinds[name] == "safetensors":
            return _stored(workload["blobs"][name], shape, dtype)
        if kinds[name] == "custom":
            if not isinstance(custom, dict) or name not in custom:
                raise TypeError(f"{definition['custom_inputs']}() must return a dict with '{name}'")
            return custom[name]
        if tensor["shape"] is None:
            return _random(shape, dtype, device).item()
        if definition["draws_by_name"] and dtype in _WIDE_FLOATS:
            value = _by_name(tensor, shape, dtype, device)
        else:
            value = _random(shape, dtype, device)
        is_probabilities = name == "probs" and definition["op_type"] == "sampling"
        return value.softmax(-1) if is_probabilities else value

    return tuple(map(value_of, definition["inputs"]))


def _stored(blob: dict[str, Any], shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    data = torch.empty(blob["bytes"], dtype=torch.uint8)
    try:
        with open(blob["path"], "rb") as file:
            file.seek(blob["start"])
            count = file.readinto(data.numpy().data)
    except OSError as error:
        raise failures.Unsupported(
            f"Cannot read the blob {blob['path']}: {error.strerror}. A problem that came as text "
            "reads only the folders in WARPJUDGE_SANDBOX_READ."
        ) from None
    if count != math.prod(shape) * dtype.itemsize:
        raise failures.Unsupported(f"The blob {blob['path']} does not hold all of its tensor.")
    return data.view(dtype).view(shape) if count else torch.empty(shape, dtype=dtype)


def _random(shape: list[int], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    if dtype in _WIDE_FLOATS:
        return torch.randn(shape, dtype=dtype, device=device)
    if dtype == torch.float4_e2m1fn_x2:
        return _as_float4(torch.randn(shape, device=device))
    if dtype.is_floating_point:
        return torch.randn(shape, device=device).clamp(-2, 2).to(dtype)
    low, high = {torch.bool: (0, 2), torch.int8: (-128, 128)}.get(dtype, (-1024, 1024))
    return torch.randint(low, high, shape, dtype=dtype, device=device)


def _as_float4(values: torch.Tensor) -> torch.Tensor:
    """Two to a byte, which halves the last dimension."""
    midpoints = torch.tensor(_FLOAT4_MIDPOINTS, device=values.device)
    codes = (torch.bucketize(values.abs(), midpoints) + 8 * (values < 0)).to(torch.uint8)
    return (codes[..., ::2] + 16 * codes[..., 1::2]).view(torch.float4_e2m1fn_x2)


def _by_name(tensor: Spec, shape: list[int], dtype: torch.dtype, device: torch.device) -> Any:
    """SOL-ExecBench guesses what a floating input is, and the first guess that fits holds."""
    name, about = tensor["name"], tensor["description"].lower()
    form: dict[str, Any] = {"dtype": dtype, "device": device}
    if norm := re.fullmatch(r".*norm\d*_(weight|bias)", name):
        return torch.full(shape, 1.0 if norm[1] == "weight" else 0.0, **form)
    is_causal = name in ("attention_mask", "causal_mask")
    is_causal = is_causal or ("attention mask" in about and "causal" in about)
    if is_causal and len(shape) > 1 and shape[-1] == shape[-2]:
        return torch.full(shape, torch.finfo(dtype).min, **form).triu(1)
    is_binary = name.endswith("_mask") and any(phrase in about for phrase in _BINARY_PHRASES)
    if is_binary or name in _BINARY_MASKS:
        return torch.randint(0, 2, shape, device=device).to(dtype)
    if re.fullmatch(r"(cos|sin)(_cached)?|rope_(cos|sin)", name):
        angles = torch.randn(shape, device=device).clamp(-math.pi, math.pi)
        return (angles.cos() if "cos" in name else angles.sin()).to(dtype)
    if re.fullmatch(r"((.*_)?(rstd|std|var)|variance)\d*|.*_variance", name):
        return torch.randn(shape, **form).abs() + 0.1
    if name in _DECAYS:
        decay = torch.empty(shape, **form).uniform_(*_DECAYS[name])
        return decay.cumsum(-1) if name == "A_cumsum" else decay
    is_softmax = "softmax" in about and "output" in about
    if is_softmax or name in ("attn_weights", "attention_weights", "routing_weights"):
        return torch.randn(shape, device=device).softmax(-1).to(dtype)
    if len(shape) > 1 and re.fullmatch(r"(weight|.*_(weights?|projs?|weight_matrix))\d*", name):
        return torch.randn(shape, **form) / math.sqrt(shape[-1] or 1)
    return torch.randn(shape, **form)
