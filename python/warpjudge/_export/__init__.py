"""The Python half of `warpjudge export`. This file needs no PyTorch."""

import importlib.machinery
import keyword
import sys
from pathlib import Path

# A package's name is also its operators' namespace, and these are PyTorch's.
_TAKEN = {"torch", "triton", "numpy", "warpjudge", "aten", "prim", "prims", "quantized", "inductor"}


def runtime_files(name: str) -> dict[str, str]:
    """The texts that every package holds. Raises ValueError if none can have that name."""
    if keyword.iskeyword(name) or name in sys.stdlib_module_names or name in _TAKEN:
        raise ValueError(f"--name cannot be {name}, which Python or PyTorch has taken.")
    spec = importlib.machinery.PathFinder.find_spec(name, [*sys.path, str(Path.cwd())])
    if spec and spec.origin and not Path(spec.origin).with_name("judged.json").exists():
        raise ValueError(f"--name cannot be {name}, which already imports {spec.origin}.")
    files = (Path(__file__).parent / "runtime").glob("_[a-z]*.py")
    return {file.name: file.read_text(encoding="utf-8") for file in files}
