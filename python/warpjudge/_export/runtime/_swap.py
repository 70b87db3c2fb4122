"""Puts the kernel into modules, and decides for each call whether it was judged."""

import warnings
from typing import Any

import torch
from torch import nn

from ._code import code_of, same_code
from ._forms import filled, form_of, frozen
from ._kernel import Case, Kernel, is_on_default_stream
from ._settings import MISSING, attribute_at, is_altered, layout_of, text_of


class Swapper:
    """A swapped module gets a subclass of its class, and stays the same in all else."""

    def __init__(self, kernel: Kernel, operators: Any, blank: Any) -> None:
        """`blank` is a public name for `blank_module`, by which pickle can find it."""
        judged = kernel.judged
        self._kernel, self._operator, self._blank = kernel, operators.forward.default, blank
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
        name, alike, reasons = self._kernel.judged["name"], [], {}
        for path, module in model.named_modules():
            if not self._is_wanted(type(module), cls):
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
            module.__class__ = self._swapped_class(type(module))
        if reasons:
            path, reason = next(iter(reasons.items()))
            more = f" It left {len(reasons) - 1} more." if len(reasons) > 1 else ""
            warnings.warn(f"{name} left {path} as it is: {reason}.{more}", stacklevel=3)
        return len(alike)

    def remove(self, model: nn.Module) -> int:
        originals = {swapped: original for original, swapped in self._classes.items()}
        modules = [module for module in model.modules() if type(module) in originals]
        for module in modules:
            module.__class__ = originals[type(module)]
        return len(modules)

    def blank_module(self, original: type) -> object:
        return object.__new__(self._swapped_class(original))

    def uses_kernel(self, module: nn.Module, args: Any, kwargs: Any) -> bool:
        is_swapped = type(module) in self._classes.values()
        return is_swapped and self._find_case(module, args, kwargs, []) is not None

    def _is_wanted(self, found: type, cls: type | None) -> bool:
        if found in self._classes.values():
            return False
        return found is cls if cls else found.__name__ == self._kernel.judged["class"]

    def _difference(self, module: nn.Module, trusts_code: bool) -> str | None:
        """What keeps it from ever using the kernel. A mode, dtype or device may change later."""
        judged = self._kernel.judged
        if not self._kernel.devices:
            return f"there is no GPU of compute capability {judged['capability']}"
        if "forward" in vars(module):
            return "its forward has been replaced"
        layout = layout_of(module)
        facts = [
            (name, layout.get(name, "missing"), judged["layout"].get(name, "none"))
            for name in {**judged["layout"], **layout}
        ]
        for path, value in self._scalars:
            found = attribute_at(module, path)
            if path[-1] != "training" and found != value:
                facts.append((".".join(path), text_of(found), text_of(value)))
        for path, text in judged["texts"]:
            facts.append((".".join(path), text_of(attribute_at(module, path)), text))
        for name, ours, theirs in facts:
            if ours != theirs:
                return f"its {name} is {ours}, and {theirs} was judged"
        for path, code in () if trusts_code else judged["code"]:
            if not same_code(code_of(attribute_at(module, path[:-1]), path[-1]), code):
                return f"its {'.'.join(path)} is not the code that was judged"
        return None

    def _swapped_class(self, original: Any) -> type:
        if original in self._classes:
            return self._classes[original]
        self._devices = self._kernel.devices
        swapper = self

        def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
            tensors: list[torch.Tensor] = []
            case = swapper._find_case(self, args, kwargs, tensors)
            if case is None:
                return original.forward(self, *args, **kwargs)
            return filled(case.output, iter(swapper._call(case, tensors)))

        def reduce(self: nn.Module, protocol: int) -> object:
            return swapper._blank, (original,), self.__getstate__()  # type: ignore[no-untyped-call]

        # Libraries read a module's signature, and the name of its class.
        vars(forward)["__wrapped__"] = original.forward
        members = {"forward": forward, "__reduce_ex__": reduce, "__module__": original.__module__}
        self._classes[original] = type(original)(original.__name__, (original,), members)
        return self._classes[original]

    def _find_case(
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
            if found is MISSING or isinstance(found, torch.Tensor) or found != value:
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
        if torch.compiler.is_compiling():
            return None if wants_gradients and not self._compiles_gradients else case
        if torch._C._are_functorch_transforms_active():
            return None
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
        if not torch.compiler.is_compiling():
            # Autograd can follow the candidate itself here, which saves running it twice.
            if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
                return self._kernel.run_with_gradients(case, tensors)[0]
            # The way through the operator takes longer than many a kernel.
            if not torch.is_grad_enabled() and not self._writes and not _is_traced(tensors):
                return self._kernel.run(case, tensors)
        if not self._writes:
            return self._operator(tensors, case.place)
        read = [tensor for place, tensor in enumerate(tensors) if place not in case.written]
        outputs = self._operator(read, case.place, [tensors[place] for place in case.written])
        return outputs if isinstance(outputs, tuple) else [outputs]


def _is_traced(tensors: list[torch.Tensor]) -> bool:
    """A tracer sees operators, and would miss a kernel's own launches."""
    if torch._C._len_torch_dispatch_stack() or torch._C._get_tracing_state():
        return True
    return any(type(tensor) not in (torch.Tensor, nn.Parameter) for tensor in tensors)
