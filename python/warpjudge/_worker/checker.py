"""A problem's own test of an output. The oracle runs it beside our comparison."""

import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from warpjudge._worker import failures

_MOST_CHARACTERS = 400
_FAULTS_OF_THE_MACHINE = ("out_of_memory", "device_fault")

# From a call's arguments and an output to what is wrong with it, or None.
Check = Callable[[tuple[Any, ...], object], str | None]


class Checker:
    """An adapter gives one to its reference model, as the attribute `own_checker`."""

    def __init__(self, check: Check, reference: Callable[..., object]) -> None:
        self._check = check
        self._reference_code = getattr(inspect.unwrap(reference), "__code__", None)
        self.compares_with_reference = self._reference_code is None
        self.tests_properties = False  # it has accepted an output without calling the reference

    def __deepcopy__(self, memo: object) -> "Checker":
        return self

    def objection_to(self, arguments: tuple[Any, ...], output: object) -> str | None:
        is_known = self.compares_with_reference or self.tests_properties
        earlier_profile = sys.getprofile()
        sys.setprofile(earlier_profile if is_known else self._note_reference)
        try:
            objection = self._check(arguments, output)
        except Exception as error:
            failure = failures.describe(error)
            if failure["fault"] in _FAULTS_OF_THE_MACHINE:
                raise
            objection = f"it raised {failure['message']}"
        finally:
            sys.setprofile(earlier_profile)
        if objection is None:
            self.tests_properties = not self.compares_with_reference
            return None
        words = " ".join(objection.split())[:_MOST_CHARACTERS].rstrip(".")
        return words.encode(errors="replace").decode()

    def _note_reference(self, frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code is self._reference_code:
            self.compares_with_reference = True


def of(model: object) -> Checker | None:
    checker = getattr(model, "own_checker", None)
    return checker if isinstance(checker, Checker) else None
