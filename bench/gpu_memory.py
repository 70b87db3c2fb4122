"""Watches how much of a GPU's memory is in use, by all processes, through NVML."""

import ctypes
import os
import threading

POLL_S = 0.005


class _Memory(ctypes.Structure):
    _fields_ = [(name, ctypes.c_ulonglong) for name in ("total", "free", "used")]


class GpuMemory:
    """Raises OSError where NVML or the GPU is missing. A peak shorter than a poll may be missed."""

    def __init__(self, index):
        self._nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self._call("nvmlInit_v2")
        self._handle = ctypes.c_void_p()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        name = visible.split(",")[index].strip() if visible else str(index)
        if name.isdigit():
            self._call("nvmlDeviceGetHandleByIndex_v2", int(name), ctypes.byref(self._handle))
        else:
            self._call("nvmlDeviceGetHandleByUUID", name.encode(), ctypes.byref(self._handle))
        self._baseline_bytes = self._peak_bytes = self._used_bytes()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._poll, daemon=True).start()

    def take_peak_bytes(self):
        """The most in use since the last call, beyond what was in use at the start."""
        with self._lock:
            peak_bytes, self._peak_bytes = self._peak_bytes, self._used_bytes()
        return peak_bytes - self._baseline_bytes

    def close(self):
        self._closed.set()

    def _poll(self):
        while not self._closed.wait(POLL_S):
            with self._lock:
                self._peak_bytes = max(self._peak_bytes, self._used_bytes())

    def _used_bytes(self):
        memory = _Memory()
        self._call("nvmlDeviceGetMemoryInfo", self._handle, ctypes.byref(memory))
        return memory.used

    def _call(self, function, *arguments):
        if status := getattr(self._nvml, function)(*arguments):
            raise OSError(f"{function} failed with status {status}")
