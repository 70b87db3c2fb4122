"""Writes a tensor as an expression that draws one like it, or that gives its very values."""

import hashlib
import zipfile
from pathlib import Path

import torch

from warpjudge._capture import CaptureError, domains
from warpjudge._worker.tensors import memory_of

_MOST_LISTED = 16  # elements that are written out
_MOST_RECORDED_BYTES = 256 << 20
_SAMPLE = 1 << 20  # elements that give the mean and the spread
_MOST_MASK_VALUES = 3

HELPERS = {
    "_normal": """
def _normal(shape, dtype, mean=0.0, std=1.0):
    return (torch.randn(shape) * std + mean).to(dtype)
""",
    "_recorded": '''
def _recorded(shape, dtype, entry):
    """Values that were recorded from the model, and lie in a file beside this one."""
    import pathlib
    import zipfile

    with zipfile.ZipFile(pathlib.Path(__file__).with_name(DATA)) as data:
        return torch.frombuffer(bytearray(data.read(entry)), dtype=dtype).reshape(shape)
''',
}


def is_dense(tensor: torch.Tensor) -> bool:
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta
    is_special = tensor.is_nested or tensor.is_quantized
    return is_plain and tensor.layout == torch.strided and not is_special


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """Unlike `clone`, it keeps gaps and broadcasts."""
    return memory_of(tensor).clone().as_strided(tensor.shape, tensor.stride())


class TensorWriter:
    """Collects the values that one problem records."""

    def __init__(self) -> None:
        self._entries: dict[str, bytes] = {}

    def write(self, tensor: torch.Tensor, is_fixed: bool, varies: bool = False) -> str:
        """`is_fixed` marks a table. With `varies`, even tables and indices are drawn."""
        if not is_dense(tensor):
            kind = "sparse, nested or quantised tensor"
            raise CaptureError(
                f"is a {kind if type(tensor) is torch.Tensor else type(tensor).__name__}"
            )
        tensor = tensor.detach()
        if tensor.is_contiguous():
            return self._values(tensor, tensor, is_fixed, varies)
        values = self._values(memory_of(tensor), tensor, is_fixed, varies)
        return f"{values}.as_strided({tuple(tensor.shape)}, {tensor.stride()})"

    def save(self, folder: Path, name: str) -> str | None:
        """The file is named by its contents, so that an edited problem keeps the one it had."""
        if not self._entries:
            return None
        digest = hashlib.sha256(" ".join(self._entries).encode()).hexdigest()[:8]
        path = folder / f"{name}.{digest}.zip"
        with zipfile.ZipFile(path, "w") as archive:
            for entry, data in self._entries.items():
                archive.writestr(zipfile.ZipInfo(entry), data, zipfile.ZIP_DEFLATED)
        return path.name

    def _values(
        self, memory: torch.Tensor, used: torch.Tensor, is_fixed: bool, varies: bool
    ) -> str:
        shape, dtype = tuple(memory.shape), memory.dtype
        if used.numel() == 0:
            return f"torch.zeros({shape}, dtype={dtype})"
        if dtype.is_complex:
            return self._exact(memory) if is_fixed else self._drawn(memory, _sample_of(used))
        if not dtype.is_floating_point:
            least, most = (int(end) for end in used.long().aminmax())
            if least == most:
                return f"torch.full({shape}, {least}, dtype={dtype})"
            # Bytes that fill their whole range are packed weights or pixels, and no indices.
            is_data = dtype.itemsize == 1 and most - least >= 250
            if is_data or (varies and most - least > 1):
                return f"torch.randint({least}, {most + 1}, {shape}, dtype={dtype})"
            return self._exact(memory)
        sample = _sample_of(used)
        if used.numel() > 1 and bool((sample == sample[0]).all()) and _is_constant(used):
            return f"torch.full({shape}, {number(sample[0].item())}, dtype={dtype})"
        is_table = is_fixed and not varies and memory.nbytes <= _MOST_RECORDED_BYTES
        is_special = not bool(sample.isfinite().all()) or (not varies and _is_discrete(sample))
        if is_table or is_special:
            return self._exact(memory)
        drawn = self._drawn(memory, sample)
        if memory.itemsize == 1:  # float8 has next to no operators
            return drawn
        drawn += domains.bounds_of(used, sample)
        if (built := domains.with_rows_like(used, drawn)) is None:
            return drawn
        # Its rows are not those of its memory.
        return built if memory is used else drawn if varies else self._exact(memory)

    def _drawn(self, memory: torch.Tensor, sample: torch.Tensor) -> str:
        shape, mean = tuple(memory.shape), sample.mean().item()
        std = sample.std().item() if len(sample) > 1 else abs(mean) / 10
        if memory.is_complex():
            return f"(torch.randn({shape}, dtype={memory.dtype}) * {std:.3g})"
        centre = f", mean={mean:.3g}" if abs(mean) > std / 10 else ""
        return f"_normal({shape}, {memory.dtype}{centre}, std={std:.3g})"

    def _exact(self, memory: torch.Tensor) -> str:
        shape, dtype, flat = tuple(memory.shape), memory.dtype, memory.cpu().reshape(-1)
        if dtype in (torch.int32, torch.int64) and len(flat) > 2 and bool((flat.diff() == 1).all()):
            ends = f"{int(flat[0])}, {int(flat[-1]) + 1}"
            return f"torch.arange({ends}, dtype={dtype}).reshape({shape})"
        if len(flat) <= _MOST_LISTED and not dtype.is_complex and flat.double().isfinite().all():
            return f"torch.tensor({memory.tolist()}, dtype={dtype})"
        if memory.nbytes > _MOST_RECORDED_BYTES:
            raise CaptureError(f"must be recorded, and has over {_MOST_RECORDED_BYTES >> 20} MiB")
        data = flat.resolve_conj().view(torch.uint8).numpy().tobytes()
        entry = hashlib.sha256(data).hexdigest()[:8]
        self._entries[entry] = data
        return f'_recorded({shape}, {dtype}, "{entry}")'


def number(value: float) -> str:
    text = repr(value)
    return f'float("{text}")' if text.lstrip("-") in ("inf", "nan") else text


def _sample_of(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.reshape(-1)
    # An odd step does not keep to the same few columns.
    sample = flat[:: len(flat) // _SAMPLE | 1].cpu()
    return sample if sample.is_complex() else sample.double()


def _is_constant(tensor: torch.Tensor) -> bool:
    least, most = (tensor.float() if tensor.itemsize == 1 else tensor).aminmax()
    return bool(least == most)


def _is_discrete(sample: torch.Tensor) -> bool:
    """Whether it is a mask, or holds positions or steps."""
    if bool((sample == sample.round()).all()):
        return True
    rest = sample
    for _ in range(_MOST_MASK_VALUES):
        rest = rest[rest != rest[0]] if len(rest) else rest
    return len(rest) == 0 and len(sample) > _MOST_LISTED
