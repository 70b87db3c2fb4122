"""Turns an exception into plain data for the supervisor."""

import errno
import traceback

import torch

_NO_GPU_PHRASES = (
    "No CUDA GPUs are available",
    "no NVIDIA driver",
    "not compiled with CUDA",
    "0 active drivers",  # Triton
)

_NO_MEMORY_PHRASES = (
    "can't allocate memory",
    "CUDA error: out of memory",
    "[CUDA]: out of memory",  # Triton
    "_ALLOC_FAILED",  # cuBLAS and its kin
)

_MOST_CHARACTERS = 20_000

# For each of the user's files, how many lines come before it in its bundle.
_user_files: dict[str, int] = {}


class MissingName(Exception):
    """The file does not define something that it must."""


class Unsupported(Exception):
    """The problem asks for something that cannot be judged. The message is a whole sentence."""


class BuildError(RuntimeError):
    """`load_inline` or `load` could not build an extension."""


def report_lines_of(path: str) -> None:
    report_lines_of_files({path: ""})


def report_lines_of_files(texts: dict[str, str]) -> None:
    """By their paths, and in their bundle's order."""
    _user_files.clear()
    lines_before = 0
    for path, text in texts.items():
        _user_files[path] = lines_before
        lines_before += text.count("\n") + 1


def is_shortage(error: BaseException) -> bool:
    return _fault_of(error) == "out_of_memory"


def describe(error: BaseException) -> dict[str, object]:
    fault, message, line = _account(error)
    # A fault in the code that handles a failed import is not the missing module's.
    causes = _links(error)[: 3 if isinstance(error, ImportError | RuntimeError) else 2]
    missing = (link.name for link in causes if isinstance(link, ModuleNotFoundError))
    return {
        "fault": fault,
        # It must fit into a message, and a file's name may hold bytes that are not UTF-8.
        "message": message[:_MOST_CHARACTERS].encode(errors="replace").decode(),
        "line": line,
        "missing_module": str(next(missing, None) or "")[:_MOST_CHARACTERS],
        "lacks_space": isinstance(error, OSError) and error.errno == errno.ENOSPC,
        "cuda_error": 0,  # The native side asks the device.
    }


def _account(error: BaseException) -> tuple[str, str, int | None]:
    if isinstance(error, MissingName):
        return "missing_name", str(error), None
    if isinstance(error, Unsupported):
        return "unsupported_value", str(error), None
    if isinstance(error, SyntaxError) and error.filename in _user_files:
        line = error.lineno and _user_files[error.filename] + error.lineno
        return "syntax_error", f"{type(error).__name__}: {error.msg}", line
    # The loader's own words are the cause of what torch.ops.load_library raises.
    loading = error.__cause__ or error
    if isinstance(loading, ImportError | OSError) and "undefined symbol: " in str(loading):
        return "undefined_symbol", str(loading), None
    # What follows this phrase is PyTorch's general advice on debugging CUDA.
    text = str(error).partition("\nSearch for `cuda")[0].strip()
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return _fault_of(error), message, _deepest_user_line(error)


def _links(error: BaseException) -> tuple[BaseException | None, ...]:
    return error, error.__cause__, error.__context__


def _fault_of(error: BaseException) -> str:
    text = str(error)
    says_so = any(phrase in text for phrase in _NO_MEMORY_PHRASES)
    if says_so or isinstance(error, MemoryError | torch.OutOfMemoryError):
        return "out_of_memory"
    if any(isinstance(link, BuildError) for link in _links(error)):
        return "build_error"
    if any(phrase in text for phrase in _NO_GPU_PHRASES):
        return "needs_gpu"
    return "device_fault" if text.startswith("CUDA error") else "exception"


def _deepest_user_line(error: BaseException) -> int | None:
    frames = traceback.walk_tb(error.__traceback__)
    places = ((frame.f_code.co_filename, line) for frame, line in frames)
    lines = [_user_files[path] + line for path, line in places if path in _user_files]
    return lines[-1] if lines else None
