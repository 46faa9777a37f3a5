"""Other libraries' arrays, and the layouts that generated code takes."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import Context

Shape = tuple[int, ...]

# In the order of sl_type.
DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for name, code in zip(
        "bool u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64".split(),
        "? u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split(),
        strict=True,
    )
}
TYPE_NUMBERS = {dtype: number for number, dtype in enumerate(DTYPES.values())}

# DLPack's numbers for the CPU, pinned memory and managed memory; and for CUDA's own.
_HOST_PLACES = (1, 3, 13)
_CUDA_PLACE = 2


def has_rows(shape: Shape, strides: Shape, element_bytes: int) -> bool:
    """Whether the last axis is dense, and each other one steps past all that it spans."""
    span = element_bytes
    for axis, (extent, stride) in enumerate(zip(reversed(shape), reversed(strides), strict=True)):
        if extent > 1 and (
            stride % element_bytes or stride < span or (axis == 0 and stride > span)
        ):
            return 0 in shape
        span += (extent - 1) * stride
    return True


class _Memory:
    def __init__(self, owner: object, interface: dict[str, object]) -> None:
        self.owner = owner
        self.__array_interface__ = interface


def view_of(
    address: int, dtype: np.dtype[Any], shape: Shape, strides: Shape, owner: object = None
) -> NDArray[Any]:
    if 0 in shape:
        return np.empty(shape, dtype)
    layout = {"shape": shape, "strides": strides, "typestr": dtype.str}
    return np.asarray(_Memory(owner, {"version": 3, "data": (address, False), **layout}))


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("place", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("kind", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    ]


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class CudaArray:
    """Another library's memory on the device, which `capsule` keeps alive."""

    capsule: object
    address: int
    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape


def _cuda_array(value: Any, context: Context) -> CudaArray | None:
    """None unless kernels can use the memory as it is."""
    with context:
        stream, device = context.cuda_stream()
    if value.__dlpack_device__()[1] != device:
        return None
    # Its owner makes this stream wait for the values.
    capsule = value.__dlpack__(stream=stream)
    tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    kind = {0: "i", 1: "u", 2: "f", 6: "b"}.get(tensor.kind)
    if kind is None or tensor.lanes != 1:
        return None
    dtype = np.dtype(f"{kind}{tensor.bits // 8}")
    shape = tuple(tensor.shape[: tensor.rank])
    strides = tuple(
        (tensor.strides[axis] if tensor.strides else prod(shape[axis + 1 :])) * dtype.itemsize
        for axis in range(tensor.rank)
    )
    if not has_rows(shape, strides, dtype.itemsize):
        return None
    return CudaArray(capsule, (tensor.data or 0) + tensor.offset, dtype, shape, strides)


def _predates_read_only(value: Any) -> bool:
    """Before DLPack 1.0 a tensor could not say whether it is writable, and NumPy assumes not."""
    try:
        return '"dltensor"' in repr(value.__dlpack__(max_version=(1, 0)))
    except TypeError:
        return True


def from_dlpack(value: Any, is_output: bool, cuda: Context | None) -> NDArray[Any] | CudaArray:
    """The tensor's own memory or, for an input that cannot be used where it is, a copy."""
    if hasattr(value, "is_neg") and value.is_neg():
        raise BufferError("PyTorch would export it without its sign; pass its resolve_neg()")
    place = value.__dlpack_device__()[0]
    if place in _HOST_PLACES:
        array = np.from_dlpack(value)
        if is_output and not array.flags.writeable and _predates_read_only(value):
            return view_of(array.ctypes.data, array.dtype, array.shape, array.strides, array)
        return array
    if cuda is not None and place == _CUDA_PLACE and (on_device := _cuda_array(value, cuda)):
        return on_device
    if is_output:
        raise BufferError("its device, or its layout there, is not one that this target writes to")
    return np.from_dlpack(value, device="cpu")
