"""Copied into every exported package, so these modules import only PyTorch and each other."""
