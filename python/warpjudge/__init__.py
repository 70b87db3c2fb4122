"""A judge and workbench for GPU kernels."""

__all__ = [
    "AsyncClient",
    "Client",
    "Judge",
    "ServiceError",
    "ToolResult",
    "Verdict",
    "check",
    "profile",
    "prompt",
]

# The `warpjudge` command and its scripts import this package too, and need none of these names.
# Importing them at once, or even `typing`, would take much of the time that `lint` may take.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from warpjudge._check import Verdict, check, profile
    from warpjudge._client import AsyncClient, Client, ToolResult
    from warpjudge._http import ServiceError
    from warpjudge._judge import Judge
    from warpjudge._prompt import prompt
else:
    _HOMES = {
        "AsyncClient": "_client",
        "Client": "_client",
        "Judge": "_judge",
        "ServiceError": "_http",
        "ToolResult": "_client",
        "prompt": "_prompt",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'warpjudge' has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module(f"warpjudge.{_HOMES.get(name, '_check')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
