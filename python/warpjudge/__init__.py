"""A judge and workbench for GPU kernels."""

from warpjudge._check import Verdict, check
from warpjudge._judge import Judge

__all__ = ["Judge", "Verdict", "check"]
