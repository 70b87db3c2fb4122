"""Stand-ins for what PopcornBench problem files expect to find around them."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec


def problem_globals() -> dict[str, object]:
    """Make a problem's `kernelbench` imports work; return the names to put in its globals.

    From then on this process sees our `kernelbench`, even if a real one is installed.
    """
    # Imported here so that importing this package does not load torch.
    from warpjudge.shims import distributed_collectives, popcorn_inputs

    # An empty search path keeps the submodules of an installed kernelbench out of reach.
    package = module_from_spec(ModuleSpec("kernelbench", loader=None, is_package=True))
    vars(package)["distributed_collectives"] = distributed_collectives
    sys.modules["kernelbench"] = package
    sys.modules["kernelbench.distributed_collectives"] = distributed_collectives
    return {"popcorn_pri": popcorn_inputs}
