"""A built library, and the runtime's contexts. The other end is driver/python/shim/calls.c."""

import atexit
import ctypes
import os
import threading
from collections import deque
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p

from ._errors import ArgumentError, Error, MissingToolError, RunError

_SIGNATURES = {
    "open": (c_void_p, []),
    "close": (None, [c_void_p]),
    "error": (c_char_p, [c_void_p]),
    "wait": (c_int, [c_void_p]),
    "stats": (None, [c_void_p, c_void_p]),
    "give_back": (None, [c_void_p, c_void_p]),
    "new_buffer": (c_int, [c_void_p, c_int, c_int, c_void_p, c_void_p, c_void_p]),
    "read": (c_int, [c_void_p, c_void_p, c_void_p]),
    "call": (c_int, [c_void_p, c_void_p, c_int, c_char_p]),
}

# By sl_status.
_ERRORS: dict[int, type[Error]] = {1: ArgumentError, 2: ArgumentError, 4: MissingToolError}

# In the order of sl_stats.
_COUNTS = (
    "launches to_device_bytes to_device_copies to_host_bytes to_host_copies fills "
    "device_copy_bytes device_allocations peak_device_bytes table_layouts"
).split()


class Context:
    """One thread at a time uses it, inside `with`."""

    def __init__(self, code: ctypes.CDLL, has_device: bool) -> None:
        self.code = code
        self.handle: int = code.sl_python_open()
        if not self.handle:
            raise RunError("out of memory")
        self.has_device = has_device
        # The collector may drop a buffer on any thread, even one that is in a call.
        self.dropped: deque[c_void_p] = deque()
        self._lock = threading.RLock()
        self._process = os.getpid()
        if has_device:
            atexit.register(self._finish)

    def __del__(self) -> None:
        if self.handle and not self.has_device:
            self.code.sl_python_close(self.handle)

    def __enter__(self) -> "Context":
        if self.has_device and os.getpid() != self._process:
            raise RunError("a device cannot be used after a fork; start processes with 'spawn'")
        self._lock.acquire()
        while self.dropped:
            self.code.sl_python_give_back(self.handle, self.dropped.popleft())
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _finish(self) -> None:
        """A driver that is still at work when the process exits may crash."""
        if os.getpid() == self._process:
            with self:
                self.code.sl_python_wait(self.handle)

    def check(self, status: int) -> None:
        if status != 0:
            message = self.code.sl_python_error(self.handle).decode(errors="replace")
            raise _ERRORS.get(status, RunError)(message)

    def stats(self) -> dict[str, int]:
        counts = (c_int64 * len(_COUNTS))()
        self.code.sl_python_stats(self.handle, counts)
        return dict(zip(_COUNTS, counts, strict=True))

    def cuda_stream(self) -> tuple[int, int]:
        """With the number of its device."""
        stream, device = c_void_p(), c_int()
        start = self.code.sl_python_cuda_stream
        self.check(start(c_void_p(self.handle), byref(stream), byref(device)))
        return stream.value or 0, device.value


# Libraries share these, so that one's results are on the device for the next.
_devices: dict[str, Context] = {}
_libraries_on_c: dict[str, ctypes.CDLL] = {}


def _before_fork() -> None:
    for code in list(_libraries_on_c.values()):
        code.sl_python_before_fork()


os.register_at_fork(before=_before_fork)


class Library:
    def __init__(self, code: ctypes.CDLL, target: str, is_emulated: bool) -> None:
        for name, (result, arguments) in _SIGNATURES.items():
            function = getattr(code, f"sl_python_{name}")
            function.restype, function.argtypes = result, arguments
        self.code = code
        self.target = target
        self._of_thread = threading.local()
        self._device: Context | None = None
        if target == "c":
            _libraries_on_c[code._name] = code
        else:
            # Each library has an emulator of its own.
            key = code._name if is_emulated else target
            self._device = _devices.get(key) or _devices.setdefault(key, Context(code, True))

    def context(self) -> Context:
        context = self._device or getattr(self._of_thread, "context", None)
        if context is None:
            context = self._of_thread.context = Context(self.code, False)
        return context
