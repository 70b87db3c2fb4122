"""Puts the kernel into modules, and decides for each call whether it was judged."""

import warnings
from typing import Any

import torch
from torch import nn
from torch.autograd import forward_ad

from ._changes import Changes
from ._forms import filled, form_of, frozen
from ._kernel import Case, Kernel, is_on_default_stream
from ._settings import attribute_at, is_altered, layout_of, text_of, unlike

# The attribute by which a swapped class names its Swapper, also to other packages and to `capture`.
SWAPPER = "_kernel_swapper"


class Swapper:
    """A swapped module gets a subclass of its class, and stays the same in all else.

    Several packages may swap one module. Each then subclasses the class of the one before.
    """

    def __init__(self, kernel: Kernel, operators: Any, blank: Any) -> None:
        """`blank` is a public name for `blank_module`, by which pickle can find it."""
        judged = kernel.judged
        self.name, self.blank = judged["name"], blank
        self._kernel, self._operator = kernel, operators.forward.default
        self._changes = Changes(judged)
        self._cases = kernel.cases
        self._by_form = {case.form: case for case in kernel.cases}
        self._positions = tuple(judged["positions"])
        self._defaults = dict(judged["defaults"])
        self._state = frozen(judged["state"])
        self._submodules = frozen(judged["submodules"])
        self._scalars = frozen(judged["scalars"])
        self._writes = any(case.written for case in kernel.cases)
        self._compiles_gradients = not self._writes and not judged["random"]
        self._devices: list[torch.device] = []
        self._classes: dict[type, type] = {}

    def apply(self, model: nn.Module, cls: type | None) -> int:
        wanted = [(path, m) for path, m in model.named_modules() if self._is_wanted(type(m), cls)]
        if not wanted:
            class_name = cls.__name__ if cls else self._kernel.judged["class"]
            hint = "" if cls else f" To name another, call {self.name}.apply(model, YourClass)."
            warnings.warn(f"{self.name} found no module of class {class_name}.{hint}", stacklevel=3)
        alike, reasons = [], {}
        for path, module in wanted:
            if self in _layers_of(type(module))[1]:
                continue
            if reason := self._difference(module, trusts_code=cls is not None):
                reasons[path or "the model"] = reason
            else:
                alike.append(module)
        if alike:  # It builds now, so that a failure leaves the model as it was.
            self._kernel.load()
            for device in {p.device for p in model.parameters()} & {*self._kernel.devices}:
                self._kernel.prepare(device)
        for module in alike:
            if self._changes.can_occur:
                self._changes.remember(module, trusts_code=cls is not None)
            module.__class__ = self.swapped_class(type(module))
        if reasons:
            path, reason = next(iter(reasons.items()))
            more = f" It left {len(reasons) - 1} more." if len(reasons) > 1 else ""
            warnings.warn(f"{self.name} left {path} as it is: {reason}.{more}", stacklevel=3)
        return len(alike)

    def remove(self, model: nn.Module) -> int:
        modules = [module for module in model.modules() if self in _layers_of(type(module))[1]]
        for module in modules:
            cls, swappers = _layers_of(type(module))
            for swapper in swappers:
                cls = cls if swapper is self else swapper.swapped_class(cls)
            module.__class__ = cls
            self._changes.forget(module)
        return len(modules)

    def blank_module(self, original: type, earlier: tuple[Any, ...]) -> object:
        """`earlier` has the `blank` of each package that was applied before this one."""
        for blank in earlier:
            original = type(blank(original))
        return object.__new__(self.swapped_class(original))

    def uses_kernel(self, module: nn.Module, args: Any, kwargs: Any) -> bool:
        for swapper in reversed(_layers_of(type(module))[1]):
            if swapper.find_case(module, args, kwargs, []) is not None:
                return swapper is self
        return False

    def _is_wanted(self, found: type, cls: type | None) -> bool:
        if cls is None:
            return bool(found.__name__ == self._kernel.judged["class"])
        return _layers_of(found)[0] is _layers_of(cls)[0]

    def _difference(self, module: nn.Module, trusts_code: bool) -> str | None:
        """What keeps it from ever using the kernel. A mode, dtype or device may change later."""
        judged = self._kernel.judged
        if not self._kernel.devices:
            return f"there is no GPU of compute capability {judged['capability']}"
        if "forward" in vars(module):
            return "its forward has been replaced"
        layout = layout_of(module)
        facts = [
            (name, layout.get(name, "missing"), judged["layout"].get(name, "missing"))
            for name in {**judged["layout"], **layout}
        ]
        for path, value in self._scalars:
            found = attribute_at(module, path)
            if path[-1] != "training" and found != value:
                facts.append((".".join(path), text_of(found), text_of(value)))
        for name, ours, theirs in facts:
            if ours != theirs:
                return unlike(name, ours, theirs)
        return self._changes.difference(module, trusts_code)

    def swapped_class(self, original: Any) -> type:
        if original in self._classes:
            return self._classes[original]
        self._devices = self._kernel.devices
        swapper = self

        def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
            tensors: list[torch.Tensor] = []
            case = swapper.find_case(self, args, kwargs, tensors)
            if case is None:
                return original.forward(self, *args, **kwargs)
            outputs = swapper._call(case, tensors)
            if case.repeated:  # so that a later write to one reaches the other
                outputs = list(outputs)
                for at, place in case.repeated:
                    outputs[at] = (tensors + outputs)[place]
            return filled(case.output, iter(outputs))

        def reduce(self: nn.Module, protocol: int) -> object:
            plain, earlier = _layers_of(original)
            return swapper.blank, (plain, *(one.blank for one in earlier)), self.__getstate__()  # type: ignore[no-untyped-call]

        def get_state(self: nn.Module) -> object:
            return swapper._changes.for_pickle(original.__getstate__(self))

        def set_state(self: nn.Module, state: object) -> None:
            original.__setstate__(self, state)
            swapper._changes.after_pickle(self)

        # Libraries read a module's signature, and the name of its class.
        vars(forward)["__wrapped__"] = original.forward
        members = {
            "forward": forward,
            "__reduce_ex__": reduce,
            "__getstate__": get_state,
            "__setstate__": set_state,
            "__module__": original.__module__,
            SWAPPER: self,
        }
        self._classes[original] = type(original)(original.__name__, (original,), members)
        return self._classes[original]

    def find_case(
        self, module: nn.Module, args: Any, kwargs: Any, tensors: list[torch.Tensor]
    ) -> Case | None:
        """Appends the call's tensors to the list. `torch.compile` turns all this into guards."""
        if len(args) > len(self._positions):
            return None
        for path, class_name in self._submodules:
            submodule = attribute_at(module, path)
            if type(submodule).__name__ != class_name or is_altered(submodule):
                return None
        for path, value in self._scalars:
            found = attribute_at(module, path)
            if isinstance(found, torch.Tensor) or found != value:
                return None
        named = {**self._defaults, **dict(zip(self._positions, args)), **kwargs}  # noqa: B905
        form = (
            form_of({name: named[name] for name in sorted(named)}, tensors),
            form_of([attribute_at(module, path) for path in self._state], tensors),
        )
        case = self._case_of(form)
        if case is None:
            return None
        device = tensors[0].device
        if device not in self._devices or torch.is_autocast_enabled(device.type):
            return None
        wants_gradients = False
        for place, tensor in enumerate(tensors):
            if tensor.device != device:
                return None
            if tensor.requires_grad and torch.is_grad_enabled():
                wants_gradients = True
                if place not in case.differentiated:
                    return None
        is_compiling, may_change = torch.compiler.is_compiling(), self._changes.can_occur
        if not is_compiling and (
            torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
        ):
            return None
        if wants_gradients or may_change:
            is_traced = is_compiling or _is_traced(tensors)
            if is_traced and wants_gradients and not self._compiles_gradients:
                return None
            if may_change and not self._changes.is_alike(module, is_traced):
                return None
        if is_compiling:
            return case
        if device.type == "cuda" and not self._kernel.follows_stream(wants_gradients):
            return case if is_on_default_stream() else None
        return case

    def _case_of(self, form: Any) -> Case | None:
        if not torch.compiler.is_compiling():
            return self._by_form.get(form)
        for case in self._cases:  # a size may be a symbol, which has no hash
            if case.form == form:
                return case
        return None

    def _call(self, case: Case, tensors: list[torch.Tensor]) -> Any:
        if not torch.compiler.is_compiling() and not _is_traced(tensors):
            # Autograd can follow the candidate itself here, which saves running it twice.
            if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
                return self._kernel.run_with_gradients(case, tensors)[0]
            # The way through the operator takes longer than many a kernel.
            if not torch.is_grad_enabled() and not self._writes:
                return self._kernel.run(case, tensors)
        if not self._writes:
            return self._operator(tensors, case.place)
        read = [tensor for place, tensor in enumerate(tensors) if place not in case.written]
        outputs = self._operator(read, case.place, [tensors[place] for place in case.written])
        return outputs if isinstance(outputs, tuple) else [outputs]


def _layers_of(cls: type) -> tuple[type, list[Any]]:
    """The class before any swap, and the swappers in the order in which they were applied."""
    swappers: list[Any] = []
    while SWAPPER in vars(cls):
        swappers.insert(0, vars(cls)[SWAPPER])
        cls = cls.__bases__[0]
    return cls, swappers


def _is_traced(tensors: list[torch.Tensor]) -> bool:
    """A tracer sees operators, and would miss a kernel's own launches."""
    if torch._C._len_torch_dispatch_stack() or torch._C._get_tracing_state():
        return True
    return any(type(tensor) not in (torch.Tensor, nn.Parameter) for tensor in tensors)
