"""A pipeline's parameters: what each accepts, and how it is passed to C.

They come from driver/python/entry_points.cpp, and are packed as driver/python/shim/calls.c says.
"""

import ctypes
import keyword
import struct
from collections.abc import Mapping
from numbers import Integral, Real
from types import GenericAlias
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import DTYPES, TYPE_NUMBERS, CudaArray, from_dlpack, has_rows
from ._device_array import DeviceArray
from ._errors import ArgumentError
from ._library import Context

_VALUE, _ADDRESS, BUFFER, _HOST_ARRAY, _CUDA_ARRAY = range(5)
_HEAD = struct.Struct("=4qQ")


def packed_address(address: int, kind: int = _ADDRESS) -> bytes:
    return _HEAD.pack(kind, 0, 0, 0, address)


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


class Parameter:
    """By itself, a record. Its members are parameters too, whose names have dots."""

    annotation: Any = Mapping[str, Any]

    def __init__(self, pipeline: str, described: Mapping[str, Any]) -> None:
        self.name: str = described["name"]
        self.type: str = described["type"] + described["shape"]
        self.is_input: bool = described["is_input"]
        self.is_output: bool = described["is_output"]
        self.is_used: bool = described["is_used"]
        self.is_member = "." in self.name
        self.comment: list[str] = described["comment"]
        # For each axis, the size or the scalar that is all of its extent, if one is.
        self.variables: list[str | None] = described["variables"]
        self._pipeline = pipeline

    def refusal(self, fault: str) -> ArgumentError:
        return ArgumentError(f"{self._pipeline}: {self.name} {fault}")


class Opaque(Parameter):
    """One of an imported type that is no struct, such as MPI_Comm."""

    annotation = object

    def __init__(self, pipeline: str, described: Mapping[str, Any], size: int) -> None:
        super().__init__(pipeline, described)
        self._size = size

    def accept(self, value: Any) -> NDArray[Any]:
        """The bytes of a handle, or of a ctypes object."""
        try:
            if isinstance(value, int):
                return np.array([value], f"{'i' if value < 0 else 'u'}{self._size}")
            if ctypes.sizeof(value) == self._size:
                return np.frombuffer(value, np.uint8).copy()
        except (TypeError, OverflowError):
            pass
        raise self.refusal(
            f"must be a {self.type}: an int, or a ctypes value of {self._size} bytes"
        )


class Scalar(Parameter):
    def __init__(self, pipeline: str, described: Mapping[str, Any]) -> None:
        super().__init__(pipeline, described)
        self.dtype = DTYPES[self.type]
        self.annotation = {"b": bool, "f": float}.get(self.dtype.kind, int)
        code = {"i64": "q", "u64": "Q"}.get(self.type, self.dtype.char)
        self._word = struct.Struct(f"={code}{8 - self.dtype.itemsize}x")

    def accept(self, value: Any) -> bytes:
        """Its bits, in 8 bytes."""
        if type(value) is not self.annotation:
            if getattr(value, "shape", None) == ():
                value = value.item()
            kind = Real if self.annotation is float else Integral
            if not isinstance(value, kind) or (self.annotation is bool and value not in (0, 1)):
                raise self.refusal(f"must be {self.type}, not {value!r:.40}")
        try:
            return self._word.pack(value)
        except (struct.error, OverflowError):
            raise self.refusal(f"is {value!r:.40}, which does not fit {self.type}") from None

    def number_in(self, word: bytes) -> Any:
        return self._word.unpack(word)[0]

    @staticmethod
    def packed(word: bytes, head: bytes = packed_address(0, _VALUE)[:-8]) -> bytes:
        return head + word


class Array(Parameter):
    def __init__(self, pipeline: str, described: Mapping[str, Any]) -> None:
        super().__init__(pipeline, described)
        self.dtype = DTYPES[described["type"]]
        self.rank = len(self.variables)
        self.is_embedded: bool = described["is_embedded"]
        self.annotation = GenericAlias(np.ndarray, (Any, GenericAlias(np.dtype, self.dtype.type)))
        self._head = (TYPE_NUMBERS[self.dtype], self.rank, self.is_output)
        self._packer = struct.Struct(f"=4qQ{2 * self.rank}q")

    def accept(self, value: Any, cuda: Context | None) -> NDArray[Any] | DeviceArray | CudaArray:
        array = value if isinstance(value, np.ndarray | DeviceArray) else self._array(value, cuda)
        if array.dtype is not self.dtype and array.dtype.newbyteorder("=") != self.dtype:
            raise self.refusal(f"must hold {self.dtype}, not {array.dtype}")
        if len(array.shape) != self.rank:
            raise self.refusal(f"must be {self.type}, but has the shape {list(array.shape)}")
        if self.is_output and isinstance(array, np.ndarray) and not array.flags.writeable:
            raise self.refusal("is an output, but is read-only")
        return array

    def _array(self, value: Any, cuda: Context | None) -> NDArray[Any] | CudaArray:
        if self.is_output and not hasattr(value, "__dlpack__"):
            raise self.refusal(f"is an output, so it must be an array, not {type(value).__name__}")
        try:
            if hasattr(value, "__dlpack__"):
                return from_dlpack(value, self.is_output, None if self.is_member else cuda)
            array = np.asarray(value)
            if not isinstance(value, list | tuple) or array.dtype.kind not in "biuf":
                return array
            with np.errstate(all="ignore"):
                converted = array.astype(self.dtype)
            if self.dtype.kind == "f":
                array, kept = np.isinf(array), np.isinf(converted)
            else:
                kept = converted
            if not np.array_equal(array, kept):
                raise ValueError(f"{self.dtype} does not hold all of its values")
            return converted
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise self.refusal(f"cannot be used as an array: {error}") from error

    def suits(self, array: NDArray[Any]) -> bool:
        """Whether generated code can work in the array's own memory."""
        flags = array.flags
        if not flags.aligned or not array.dtype.isnative:
            return False
        return flags.c_contiguous or (
            not self.is_member and has_rows(array.shape, array.strides, array.itemsize)
        )

    def packed(self, array: NDArray[Any] | CudaArray) -> bytes:
        if isinstance(array, CudaArray):
            kind, address = _CUDA_ARRAY, array.address
        else:
            kind, address = _HOST_ARRAY, array.ctypes.data
        if self.is_member:
            return packed_address(address)
        return self._packer.pack(kind, *self._head, address, *array.shape, *array.strides)


def parameter_from(pipeline: str, described: Mapping[str, Any], size: int) -> Parameter:
    if described["is_record"]:
        return Parameter(pipeline, described)
    if described["is_opaque"]:
        return Opaque(pipeline, described, size)
    return (Array if described["shape"] else Scalar)(pipeline, described)


def member_of(record: Any, path: str) -> Any:
    """From dictionaries or attributes, at any depth. None if it is missing."""
    if isinstance(record, Mapping) and path in record:
        return record[path]
    name, _, rest = path.partition(".")
    inner = record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
    return member_of(inner, rest) if rest and inner is not None else inner


def as_size(pipeline: str, name: str, value: Any) -> int:
    most = 2146435072
    if not isinstance(value, Integral) or not 0 <= int(value) <= most:
        raise ArgumentError(f"{pipeline}: the size {name} must be from 0 to {most}, not {value!r}")
    return int(value)
