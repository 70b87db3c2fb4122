"""A judge and workbench for GPU kernels."""
