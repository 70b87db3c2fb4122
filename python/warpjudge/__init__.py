"""A judge and workbench for GPU kernels."""

__all__ = ["Judge", "Verdict", "check", "profile"]

# The `warpjudge` command and its scripts import this package too, and need none of these names.
# Importing them at once, or even `typing`, would take much of the time that `lint` may take.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from warpjudge._check import Verdict, check, profile
    from warpjudge._judge import Judge
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'warpjudge' has no attribute {name!r}")
        from warpjudge import _check, _judge

        return getattr(_judge if name == "Judge" else _check, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
