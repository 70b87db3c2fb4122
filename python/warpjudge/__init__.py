"""A judge and workbench for GPU kernels."""

from warpjudge._check import Verdict, check

__all__ = ["Verdict", "check"]
