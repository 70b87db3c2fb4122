"""The Python half of `warpjudge export`. This file needs no PyTorch."""

import keyword
import sys
from pathlib import Path

# A package's name is also its operators' namespace, and these are PyTorch's.
_TAKEN = {"torch", "triton", "numpy", "warpjudge", "aten", "prim", "prims", "quantized", "inductor"}


def runtime_files(name: str) -> dict[str, str]:
    """The texts that every package holds. Raises ValueError if none can have that name."""
    if keyword.iskeyword(name) or name in sys.stdlib_module_names or name in _TAKEN:
        raise ValueError(f"--name cannot be {name}, which Python or PyTorch has taken.")
    files = (Path(__file__).parent / "runtime").glob("_[a-z]*.py")
    return {file.name: file.read_text(encoding="utf-8") for file in files}
