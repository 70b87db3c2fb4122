"""Carries a callable from a test into the judge's workers, with what it refers to.

Whatever a worker can import goes by its name, and the rest by value. Only the caller's own objects
are pickled, and only a sandboxed worker loads them.
"""

import contextlib
import ctypes
import gc
import importlib.machinery
import importlib.util
import inspect
import io
import linecache
import marshal
import operator
import pickle
import shutil
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import torch
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._ops import OpOverload, OpOverloadPacket

_JIT_OPTIONS = (
    "version",
    "do_not_specialize",
    "do_not_specialize_on_alignment",
    "debug",
    "noinline",
    "launch_metadata",
)


def save(value: object, path: Path) -> None:
    """Native libraries that it needs are copied beside the file."""
    operator_names: set[str] = set()  # and the other names in functions that use `torch.ops`

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, types.CodeType) and "ops" in item.co_names:
                operator_names.update(item.co_names)
            if isinstance(item, OpOverload | OpOverloadPacket):
                operator_names.update(str(item).split("."))
            return _reduce(item, path.parent) or super().reducer_override(item)

    pickling = types.SimpleNamespace(__name__="cloudpickle", Pickler=Pickler)
    with _test_modules_by_value():
        torch.save(([], value), path, pickling, pickle.HIGHEST_PROTOCOL)
        if operator_names:
            first = _what_registers(operator_names, path.parent)
            torch.save((first, value), path, pickling, pickle.HIGHEST_PROTOCOL)


def learned_tensors_in(value: object, folder: Path) -> list[torch.Tensor]:
    """The leaves with `requires_grad` that would travel with it, as those of a closure do."""
    found: dict[int, torch.Tensor] = {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if not isinstance(item, torch.Tensor):
                return _reduce(item, folder) or super().reducer_override(item)
            if item.requires_grad and item.is_leaf:
                found[id(item)] = item
            return int, ()

    with _test_modules_by_value():
        Pickler(io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return list(found.values())


def load(path: str) -> Any:
    """A worker sees only the judged GPU, whatever number that has for the caller."""

    def place(storage: Any, location: str) -> Any:
        return storage.cuda() if location.startswith("cuda") else storage

    return torch.load(path, place, weights_only=False)[1]


def _what_registers(names: set[str], folder: Path) -> list[object]:
    """Unpickling these registers the operators that `torch.ops` is asked for by such names."""
    namespaces = names & {*torch.ops}
    return [
        *(_OperatorLibrary(_copied(path, folder)) for path in sorted(torch.ops.loaded_libraries)),
        *(sys.modules[name] for name in sorted(namespaces & sys.modules.keys())),
        *(defined for name, defined in OPDEFS.items() if {*name.split("::")} <= names),
    ]


class _OperatorLibrary(str):
    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("load_library", str(self)), (torch.ops,)


@contextlib.contextmanager
def _test_modules_by_value() -> Iterator[None]:
    """Importing a test file would run it again, and lose what the test has changed in it."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name not in registered and not _can_be_imported(name, module)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _can_be_imported(name: str, module: Any) -> bool:
    members = getattr(module, "__dict__", {})
    file, loader = members.get("__file__") or "", members.get("__loader__")
    if members.get("__name__") != name or not file.endswith(".py") or "-packages/" in file:
        return True
    if type(loader).__name__ == "AssertionRewritingHook" or name == "__main__":
        return False
    top = name.partition(".")[0]
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return top in sys.stdlib_module_names or any(f.find_spec(top, None) for f in finders)


def _reduce(item: Any, folder: Path) -> tuple[Any, ...] | None:
    """For the ways of holding a kernel that cloudpickle does not know."""
    kind = type(item)
    if kind is types.CodeType:  # with its file's name, which cloudpickle leaves out
        return marshal.loads, (marshal.dumps(item),)
    if isinstance(item, OpOverload | OpOverloadPacket):
        return operator.attrgetter(f"ops.{item}"), (torch,)
    # Such as `torch.ops`, which only stand in for modules.
    if issubclass(kind, types.ModuleType) and kind.__module__.startswith("torch."):
        return operator.attrgetter(item.__name__.removeprefix("torch.")), (torch,)
    if kind.__module__.startswith("triton.") and kind.__name__.endswith("Function"):
        return _reduce_triton(item)
    if kind is CustomOpDef:
        parts = (item._init_fn, item._abstract_fn, item._backward_fn, item._setup_context_fn)
        if len(item._backend_fns) > 1:
            raise pickle.PicklingError(f"{item._qualname} has several kernels; pass one of them")
        return _custom_operator, (item._qualname, item._schema, *parts)
    if isinstance(item, ctypes.CDLL):
        declared = {
            n: (f.argtypes, f.restype) for n, f in vars(item).items() if callable(f) and n[0] != "_"
        }
        return _ctypes_library, (_copied(item._name, folder), declared)
    if isinstance(item, types.ModuleType) and _is_built_extension(item):
        return _extension, (item.__name__, _copied(str(item.__file__), folder))
    if kind is types.BuiltinFunctionType and type(item.__self__).__module__ != "torch":
        name = item.__module__ or ""
        if name and not name.startswith("torch.") and (module := _extension_named(name)):
            return getattr, (module, item.__name__)
    return None


def _reduce_triton(item: Any) -> tuple[Any, ...] | None:
    if not isinstance(function := getattr(item, "fn", None), types.FunctionType):
        return None
    if function.__module__.startswith("triton."):
        return getattr, (sys.modules[function.__module__], function.__name__)
    options = {name: getattr(item, name) for name in _JIT_OPTIONS if hasattr(item, name)}
    lines, _ = inspect.findsource(function)
    return _triton_function, (type(item), function, getattr(item, "kwargs", options), lines)


def _triton_function(kind: Any, function: Any, options: dict[str, Any], lines: list[str]) -> Any:
    file = function.__code__.co_filename  # which Triton reads, and a worker may not
    linecache.cache[file] = (0, None, lines, file)
    return kind(function, **options)


def _custom_operator(name: str, schema: str, real: Any, fake: Any, backward: Any, save: Any) -> Any:
    arguments = torch._C.parse_schema(name + schema).arguments
    written = [one.name for one in arguments if one.alias_info and one.alias_info.is_write]
    defined = torch.library.custom_op(name, real, mutates_args=written, schema=schema)
    if fake:
        defined.register_fake(fake)
    if backward:
        defined.register_autograd(backward, setup_context=save)
    return defined


def _is_built_extension(module: types.ModuleType) -> bool:
    """As `load_inline` gives: a native module that no import would find."""
    is_native = isinstance(vars(module).get("__loader__"), importlib.machinery.ExtensionFileLoader)
    name = module.__name__
    return is_native and "." not in name and not importlib.machinery.PathFinder.find_spec(name)


def _extension_named(name: str) -> types.ModuleType | None:
    """PyTorch does not list what it builds in `sys.modules`."""
    if name in sys.modules:
        return sys.modules[name] if _is_built_extension(sys.modules[name]) else None
    modules = (one for one in gc.get_objects() if type(one) is types.ModuleType)
    return next(
        (m for m in modules if vars(m).get("__name__") == name and _is_built_extension(m)), None
    )


def _extension(name: str, path: str) -> types.ModuleType:
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _ctypes_library(path: str, declared: dict[str, tuple[Any, Any]]) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    for name, (argument_types, result_type) in declared.items():
        function = getattr(library, name)
        function.argtypes, function.restype = argument_types, result_type
    return library


def _copied(library: str, folder: Path) -> str:
    """An installed one stays where it is, since it may find others from there."""
    if "/" not in library or "-packages/" in library or library.startswith(("/usr/", "/lib")):
        return library
    copy = folder / "libraries" / Path(library).resolve().relative_to("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    return str(shutil.copyfile(library, copy))
