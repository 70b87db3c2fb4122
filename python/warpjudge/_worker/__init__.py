"""The Python half of a worker: it loads modules and calls PyTorch for the native core."""
