"""PyTorch's own extension builder: what it would run, and running it.

A builder process serves one of these calls, so the changes to PyTorch are never undone.
"""

import inspect
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

from torch.utils import cpp_extension

_LINKED_FILES = "link.d"
_SUPPORT_FOLDER = Path(__file__).parents[1] / "support"
_internals = vars(cpp_extension)


def plan(extension: dict[str, Any], folder: str) -> dict[str, object] | None:
    ninja_file: dict[str, Any] = {}
    _internals["_write_ninja_file"] = ninja_file.update
    _skip("verify_ninja_availability", "get_compiler_abi_compatibility_and_version")
    _skip("_run_ninja_build")
    try:
        _load(extension, folder)
        flags = {key: _words(ninja_file[key]) for key in ("cflags", "cuda_cflags", "ldflags")}
        sources = [
            {"path": path.removeprefix(os.path.join(folder, "")), "text": _text_of(path)}
            for path in ninja_file["sources"]
        ]
    except (OSError, RuntimeError, ValueError):
        return None
    nvcc = os.environ.get("PYTORCH_NVCC", f"{cpp_extension.CUDA_HOME}/bin/nvcc")
    return {
        **flags,
        "sources": sources,
        "cxx": _internals["get_cxx_compiler"](),
        "nvcc": nvcc,
        "support_folder": str(_SUPPORT_FOLDER),
    }


def build(extension: dict[str, Any], folder: str) -> dict[str, object]:
    # No flag changes what is built. They give the linker's inputs, each kernel's needs and its PTX.
    extension["extra_ldflags"].append(f"-Wl,--dependency-file={_LINKED_FILES}")
    extension["extra_cuda_cflags"].extend(["-Xptxas=-v", "--keep"])
    # Newer PyTorch runs ccache or sccache if it finds one. In the sandbox neither can reach the
    # user's store, and sccache cannot reach its server.
    os.environ["TORCH_NO_COMPILER_WRAPPER"] = "1"
    with Path(folder, "build.log").open("w+", errors="replace") as log:
        os.dup2(log.fileno(), 1)  # where a verbose build prints
        refusal = _try_load(extension, folder)
        log.seek(0)
        printed = log.read(1 << 20)
    if refusal is not None:
        return {"succeeded": False, "log": printed or refusal, "dependencies": []}
    if extension["is_standalone"]:
        Path(folder, extension["name"]).rename(Path(folder, extension["name"] + ".so"))
    return {"succeeded": True, "log": printed, "dependencies": _dependencies(folder)}


def _try_load(extension: dict[str, Any], folder: str) -> str | None:
    try:
        _load(extension, folder)
    except (RuntimeError, ValueError) as error:
        return str(error)
    return None


def _load(extension: dict[str, Any], folder: str) -> None:
    _skip("_import_module_from_library")
    load = _internals["load_inline" if extension["sources"] is None else "load"]
    # PyTorch adds to the lists that it is given.
    arguments = {key: [*v] if isinstance(v, list) else v for key, v in extension.items()}
    if extension["functions"] is not None:
        arguments["functions"] = dict(extension["functions"])
    arguments["sources"] = [path for path, _ in extension["sources"] or []]
    arguments["is_python_module"] = not extension["is_standalone"]
    taken = arguments.keys() & inspect.signature(load).parameters.keys()
    load(**{key: arguments[key] for key in taken}, build_directory=folder, verbose=True)


def _text_of(path: str) -> str:
    return Path(path).read_bytes().decode().removeprefix("\ufeff")


def _skip(*functions: str) -> None:
    _internals.update(dict.fromkeys(functions, lambda *args, **kwargs: None))


def _words(flags: list[str] | None) -> list[str]:
    line = " ".join(flags or [])
    if re.search(r"[$`*?;&|<>(){}#\n]|(^|\s)~", line):
        raise ValueError("only a shell can say what these flags mean")
    return shlex.split(line)


def _dependencies(folder: str) -> list[str]:
    compiled = subprocess.check_output(["ninja", "-t", "deps"], cwd=folder, text=True)
    linked = Path(folder, _LINKED_FILES).read_text()
    names = {line.strip() for line in compiled.splitlines() if line.startswith(" ")}
    names |= {line[:-1] for line in linked.splitlines() if line.endswith(":")}
    return sorted(
        os.path.normpath(Path(folder, name)) if name[0] != "/" else name for name in names
    )
