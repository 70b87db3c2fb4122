"""What the problem and the candidate that `warpjudge.testing` writes do within a worker."""

import copy
import traceback
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from warpjudge import _pickling

# The judge refuses a problem whose output never changes, but a test's arguments may be fixed by
# design. Both sides then get a random number under this keyword, and hand it back untouched.
_TAG = "warpjudge tag"


class Called(nn.Module):
    """Has the callable's parameters, or else those of the module that it may have borrowed from."""

    def __init__(self, path: str, is_tagged: bool) -> None:
        super().__init__()
        self._path, self._is_tagged = path, is_tagged
        function, self.module, self._constants = _pickling.load(path)
        self._function = [function]  # in a list, or a module would count twice

    def __deepcopy__(self, memo: dict[int, Any]) -> "Called":
        """A function is not copied, and would go on using the parameters that it closes over."""
        if type(self.module) is not nn.Module:
            made = Called.__new__(Called)
            vars(made).update(copy.deepcopy(vars(self), memo))
            return made
        made = Called(self._path, self._is_tagged)
        for new, old in zip(made.parameters(), self.parameters(), strict=True):
            new.data = old.detach().clone()
        # The judge's wrapper around this module shares that dict, and may have copied it already.
        modules = copy.deepcopy(self._modules, memo)
        modules.update(made._modules)
        made._modules = modules
        return made

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        tag = kwargs.pop(_TAG) if self._is_tagged else None
        if self._constants:
            args = tuple(self._constants.get(place, value) for place, value in enumerate(args))
            kwargs = {name: self._constants.get(name, value) for name, value in kwargs.items()}
        try:
            output = self._function[0](*args, **kwargs)
        except Exception as error:
            _add_place(error)
            raise
        # The judge shows a key that starts with "=" as it is.
        return {"=output": output, "=tag": tag} if self._is_tagged else output


def _add_place(error: Exception) -> None:
    """The judge gives lines only of the two files that it was handed."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if "-packages/" not in frame.filename]
    if own and len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"{error.args[0]} (at {own[-1].filename}:{own[-1].lineno})",)


def arguments(path: str, structured: list[int | str], is_tagged: bool) -> Any:
    """The judge holds a kernel to other values only where it has seen an input being drawn."""

    def as_drawn(tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_floating_point() or tensor.layout != torch.strided:
            return tensor
        count = tensor.untyped_storage().nbytes() // tensor.itemsize
        drawn = torch.randn(count, device=tensor.device).to(tensor.dtype)
        drawn.copy_(tensor.detach().as_strided([count], [1], 0))
        view = drawn.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return view.requires_grad_(tensor.requires_grad)

    given = _pickling.load(path)
    free = {key: value for key, value in given.items() if key not in structured}
    tag = {_TAG: torch.randint(1 << 30, (4,))} if is_tagged else {}
    return given | tree_map_only(torch.Tensor, as_drawn, free) | tag
