"""Blurs a view of one NumPy array into a view of another, through DLPack and with no copy.

Usage: from_numpy.py libblur_numpy.so
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_int32, c_void_p
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "context_create": (c_void_p, []),
    "context_destroy": (None, [c_void_p]),
    "context_error": (c_char_p, [c_void_p]),
    "buffer_wrap": (c_void_p, [c_void_p, c_void_p]),
    "buffer_read": (c_void_p, [c_void_p]),
    "buffer_release": (None, [c_void_p]),
    "blur": (c_int32, [c_void_p, c_void_p, c_void_p]),
}

capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Context:
    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(str(Path(library).resolve()))
        for name, (result, arguments) in SIGNATURES.items():
            function = getattr(self.library, name)
            function.restype, function.argtypes = result, arguments
        self.handle = self.library.context_create()

    def close(self) -> None:
        self.library.context_destroy(self.handle)

    def fail(self) -> NoReturn:
        raise RuntimeError(self.library.context_error(self.handle).decode())

    @contextmanager
    def wrap(self, array: NDArray[Any]) -> Iterator[int]:
        """A buffer over the array's own memory, which the capsule keeps alive."""
        capsule = array.__dlpack__()
        tensor = capsule_pointer(capsule, b"dltensor")
        buffer = self.library.buffer_wrap(self.handle, tensor) or self.fail()
        try:
            yield buffer
        finally:
            self.library.buffer_release(buffer)

    def read(self, buffer: int) -> int:
        """Brings the buffer's array up to date, and returns the address that the runtime has."""
        return int(self.library.buffer_read(buffer) or self.fail())

    def blur(self, src: int, dst: int) -> None:
        if self.library.blur(self.handle, src, dst) != 0:
            self.fail()


def main(library: str) -> None:
    image = np.zeros((3, 5), np.uint8)
    image[0, 0] = 90
    canvas = np.full((5, 8), 77, np.uint8)

    ctx = Context(library)
    with ctx.wrap(image) as src, ctx.wrap(canvas[1:4, 1:6]) as dst:
        ctx.blur(src, dst)
        ctx.read(dst)
    ctx.close()
    print(canvas)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
