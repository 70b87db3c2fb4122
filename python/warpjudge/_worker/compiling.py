"""The `torch.compile` baseline, and the archive in which its compiled code outlives the worker."""

import os
import shutil
import tarfile
from pathlib import Path
from typing import Any

import torch

# These are in the worker's scratch folder, where the archive is too. Of Triton's cache only the
# launchers are kept: its kernels name that folder, and Inductor's cache has them as well.
_KEPT = ("inductor", "triton/*/*.so")
_MOST_SHAPES = 4096


def start_from(archive_path: str) -> None:
    import torch._inductor.config as inductor
    from torch._inductor.cpu_vec_isa import VecISA

    # Precompiled headers lie outside the cache, and take a hundred times its size.
    inductor.cpp_cache_precompile_headers = False
    # Its own launchers are cached with this worker's folder, and would save their tuning there.
    inductor.use_static_cuda_launcher = False
    # Otherwise it tries each vector instruction set in a new Python, even when all is cached.
    inductor.cpp.vec_isa_ok = True
    VecISA._avx_py_load = ""  # The trials of AVX-512 ignore that, and each would import PyTorch.
    # Beyond these limits Dynamo would fall back to eager PyTorch in silence.
    dynamo: Any = torch._dynamo.config
    dynamo.recompile_limit = dynamo.accumulated_recompile_limit = _MOST_SHAPES
    if os.path.exists(archive_path):
        inductor.compile_threads = 1  # A pool of compilers would still start during the timing.
        shutil.unpack_archive(archive_path, os.path.dirname(archive_path))


def compiled(model: Any) -> Any:
    """For each shape on its own, which gives the fastest code."""
    if not isinstance(model, torch.nn.Module):
        return torch.compile(model, dynamic=False)
    model.compile(dynamic=False)  # in place, so that its parameters keep their names
    return model


def archive(archive_path: str) -> bool:
    """Writes it anew if anything had to be compiled, and says whether so."""
    counts = torch._dynamo.utils.counters["inductor"]
    if not counts["fxgraph_cache_miss"] and not counts["fxgraph_cache_bypass"]:
        return False
    scratch = Path(archive_path).parent
    with tarfile.open(archive_path, "w") as file:
        for path in (path for pattern in _KEPT for path in scratch.glob(pattern)):
            file.add(path, path.relative_to(scratch))
    return True
