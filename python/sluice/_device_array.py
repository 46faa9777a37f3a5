"""Arrays that stay on a device from call to call."""

from collections.abc import Iterator
from ctypes import byref, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._arrays import TYPE_NUMBERS, Shape, view_of
from ._library import Context


class Buffer:
    """One of the runtime's, in memory of its own. It is made inside `with context`."""

    def __init__(
        self, context: Context, dtype: np.dtype[Any], shape: Shape, contents: int | None = None
    ) -> None:
        self.context = context
        self.handle = c_void_p()
        extents = (c_int64 * len(shape))(*shape)
        context.check(
            context.code.sl_python_new_buffer(
                context.handle,
                TYPE_NUMBERS[dtype],
                len(shape),
                extents,
                contents,
                byref(self.handle),
            )
        )

    def __del__(self) -> None:
        self.context.dropped.append(self.handle)


class DeviceArray(NDArrayOperatorsMixin):
    """A result of `cuda` or `opencl`, or of `to_device`.

    Pipelines take it where it is. `numpy()`, `np.asarray`, DLPack, indexing and arithmetic read it,
    and each gives a copy on the host.
    """

    def __init__(self, place: Buffer | NDArray[Any], dtype: np.dtype[Any], shape: Shape) -> None:
        self._place = place
        self.dtype = dtype
        self.shape = shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def numpy(self) -> NDArray[Any]:
        """Waits for the values, and returns a copy of them."""
        array: NDArray[Any] = self[...]
        return array

    def wait(self) -> None:
        """Waits for the device to finish its work, and copies nothing."""
        if isinstance(place := self._place, Buffer):
            with place.context as context:
                context.check(context.code.sl_python_wait(context.handle))

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(place := self._place, Buffer):
            return place[index].copy()
        data, steps = c_void_p(), (c_int64 * self.ndim)()
        with place.context as context:
            context.check(context.code.sl_python_read(place.handle, byref(data), steps))
            strides = tuple(step * self.dtype.itemsize for step in steps)
            return view_of(data.value or 0, self.dtype, self.shape, strides)[index].copy()

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numpy())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray cannot be read without a copy")
        return np.asarray(self.numpy(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        # Either of these would change only a copy.
        if method == "at" or any(isinstance(out, DeviceArray) for out in options.get("out", ())):
            return NotImplemented
        arrays = (each.numpy() if isinstance(each, DeviceArray) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __dlpack__(self, **options: Any) -> Any:
        return self.__array__(copy=options.get("copy")).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.numpy(),)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype})"

    def _buffer_in(self, context: Context) -> Buffer | None:
        place = self._place
        return place if isinstance(place, Buffer) and place.context is context else None

    def _on_host(self, moves: bool) -> NDArray[Any]:
        """If it moves there, the result is its own memory, which a call may write."""
        place = self._place
        array = self.numpy() if isinstance(place, Buffer) else place
        if moves:
            self._place = array
        return array

    def _moved_to(self, context: Context) -> Buffer:
        """Outside any `with`, since it may need another context first."""
        buffer = self._buffer_in(context)
        if buffer is None:
            array = self._on_host(moves=False)
            with context:
                buffer = self._place = Buffer(context, self.dtype, self.shape, array.ctypes.data)
        return buffer


def to_device(array: ArrayLike) -> DeviceArray:
    """A copy of `array` that is uploaded once, by the first call that needs it there."""
    source = np.asarray(array)
    copy = np.array(source, source.dtype.newbyteorder("="), order="C")
    return DeviceArray(copy, copy.dtype, copy.shape)
