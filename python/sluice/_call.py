"""One call of a pipeline: from Python's values to C's, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import CudaArray, Shape
from ._device_array import Buffer, DeviceArray
from ._library import Context, Library
from ._parameters import BUFFER, Array, Opaque, Scalar, packed_address
from ._signature import Signature


class _Arguments:
    """It keeps all the memory that C is pointed to."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.packed: list[bytes] = []
        self.kept: list[object] = []
        # Outputs whose layout does not suit, each with the copy that is written instead.
        self.copies: list[tuple[Array, NDArray[Any], NDArray[Any]]] = []

    def add_memory(self, array: NDArray[Any]) -> None:
        self.kept.append(array)
        self.packed.append(packed_address(array.ctypes.data))

    def add_buffer(self, buffer: Buffer) -> None:
        self.kept.append(buffer)
        self.packed.append(packed_address(buffer.handle.value or 0, BUFFER))

    def add_array(self, parameter: Array, array: NDArray[Any] | DeviceArray | CudaArray) -> None:
        if isinstance(array, DeviceArray):
            if self.context.has_device and not parameter.is_member:
                return self.add_buffer(array._moved_to(self.context))
            array = array._on_host(moves=parameter.is_output)
        if isinstance(array, np.ndarray) and not parameter.suits(array):
            copy = np.array(array, parameter.dtype, order="C")
            if parameter.is_output:
                self.copies.append((parameter, array, copy))
            array = copy
        self.kept.append(array)
        self.packed.append(parameter.packed(array))

    def add_unused(self, member: Array, shape: Shape) -> None:
        if member.is_embedded:
            self.add_memory(np.zeros(shape, member.dtype))
        else:
            self.packed.append(packed_address(0))

    def add_new(self, parameter: Array, shape: Shape) -> NDArray[Any] | DeviceArray:
        if self.context.has_device:
            with self.context:
                buffer = Buffer(self.context, parameter.dtype, shape)
            self.add_buffer(buffer)
            return DeviceArray(buffer, parameter.dtype, shape)
        array = np.empty(shape, parameter.dtype)
        self.packed.append(parameter.packed(array))
        return array


def _refuse_overlap(signature: Signature, values: list[Any], arguments: _Arguments) -> None:
    """As the runtime does, which sees only the copy of such an output."""
    for output, array, _ in arguments.copies:
        for other, value in zip(signature.parameters, values, strict=False):
            is_rival = other is not output and other.is_used and isinstance(value, np.ndarray)
            if is_rival and np.shares_memory(array, value):
                raise output.refusal(f"overlaps {other.name}")


def call(
    library: Library,
    function: int,
    signature: Signature,
    positional: Sequence[Any],
    named: Mapping[str, Any],
) -> Any:
    context = library.context()
    cuda = context if library.target == "cuda" else None
    parameters = signature.parameters
    given = signature.bind(positional, named)
    values = given.copy()
    for i, parameter in enumerate(parameters):
        if given[i] is None:
            continue
        if isinstance(parameter, Array):
            values[i] = parameter.accept(given[i], cuda)
        elif isinstance(parameter, Scalar | Opaque):
            values[i] = parameter.accept(given[i])
    shapes = signature.shapes(values)

    arguments = _Arguments(context)
    for i, parameter in enumerate(parameters):
        value = values[i]
        if isinstance(parameter, Array):
            if value is not None:
                arguments.add_array(parameter, value)
            elif parameter.is_member:
                arguments.add_unused(parameter, shapes[i])
            else:
                given[i] = arguments.add_new(parameter, shapes[i])
        elif isinstance(parameter, Scalar) and not parameter.is_output:
            arguments.packed.append(parameter.packed(value or bytes(8)))
        elif isinstance(parameter, Scalar):
            given[i] = np.frombuffer(bytearray(value or 8), parameter.dtype, 1)
            arguments.add_memory(given[i])
        elif isinstance(parameter, Opaque):
            arguments.add_memory(value)
        else:
            arguments.packed.append(packed_address(0))
    if arguments.copies:
        _refuse_overlap(signature, values, arguments)

    packed = b"".join(arguments.packed)
    with context:
        context.check(
            library.code.sl_python_call(context.handle, function, len(parameters), packed)
        )
    for _, array, copy in arguments.copies:
        array[...] = copy
    results = [
        given[i].item() if isinstance(parameters[i], Scalar) else given[i]
        for i in signature.results
    ]
    return results[0] if len(results) == 1 else tuple(results) or None
