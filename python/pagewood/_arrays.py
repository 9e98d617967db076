"""Arrays as addresses: the caller's on their way in, and the library's on their way out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._errors import InputError

# In the order of pgw_type, from 1. "B2" is bfloat16.
_TYPES = ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "B2"]
_DL_KINDS = {0: "i", 1: "u", 2: "f", 4: "B", 6: "b"}
_DL_CUDA, _DL_CUDA_MANAGED = 2, 13
_LEGACY_STREAM = 1


class _Borrowed:
    """The base of a NumPy array over the library's memory, which keeps that memory's owner."""

    def __init__(self, owner: object, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.__array_interface__ = interface


def _interface(address: int, dtype: DTypeLike, shape: tuple[int, ...]) -> dict[str, Any]:
    return {"version": 3, "data": (address, True), "typestr": np.dtype(dtype).str, "shape": shape}


def host_array(
    owner: object, address: int, dtype: DTypeLike, *shape: int, writable: bool = False
) -> NDArray[Any]:
    """Views the library's memory, with no copy."""
    if not address:
        return np.empty(shape, dtype)
    interface = _interface(address, dtype, shape) | {"data": (address, not writable)}
    return np.asarray(_Borrowed(owner, interface))


class DeviceArray:
    """A read-only array of a page on the GPU, which it keeps alive.

    `cupy.from_dlpack` and `torch.from_dlpack` view it with no copy. Its contents are ready on every
    stream, and the page's release waits for all work on the GPU.

    Attributes:
        shape: Of one or two dimensions, compact and by row.
        dtype: The NumPy type of its elements.
        device: The number of its GPU.
    """

    def __init__(
        self, owner: object, address: int, dtype: DTypeLike, shape: tuple[int, ...], device: int
    ) -> None:
        """For the package's own use."""
        self._owner = owner
        self._address = address if math.prod(shape) else 0
        self.dtype = np.dtype(dtype)
        self.shape = shape
        self.device = device

    def __dlpack_device__(self) -> tuple[int, int]:
        """Returns DLPack's number for CUDA, and the GPU's."""
        return _DL_CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Returns a DLPack capsule, which is marked read-only if `max_version` allows that."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a page's array can only be viewed where it is; copy the view")
        code = next(code for code, kind in _DL_KINDS.items() if kind == self.dtype.kind)
        return _native.dlpack_export(
            self._owner,
            self._address,
            self.device,
            code,
            8 * self.dtype.itemsize,
            len(self.shape),
            (self.shape[0], math.prod(self.shape[1:])),
            max_version is not None and max_version[0] >= 1,
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """The same for Numba and others that know no DLPack."""
        return _interface(self._address, self.dtype, self.shape)

    def __array__(self, *args: object, **kwargs: object) -> NDArray[Any]:
        """Refuses, where NumPy would make an array of one object."""
        raise TypeError("the array is on the GPU: view it with cupy.from_dlpack")

    def __repr__(self) -> str:
        """Shows the shape, type and device."""
        return f"<pagewood.DeviceArray {self.shape} {self.dtype} on cuda:{self.device}>"


# `Any` stands for None and DeviceArray: a caller knows which it gets, and need not prove it.
Array: TypeAlias = NDArray[Any] | Any


@dataclass(frozen=True)
class Given:
    """A caller's array, on the host or a device. `owner` keeps its memory."""

    owner: object
    address: int
    type_code: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    on_device: bool = False
    stream: int | None = None
    mask: Given | None = None  # nonzero where a value is present

    def for_native(self, what: str) -> _native.Array:
        """The tuple that the extension takes."""
        code = "u1" if self.type_code == "b1" else self.type_code
        if code not in _TYPES:
            name = getattr(self.owner, "dtype", code)
            raise InputError(f"{what} has elements of the type {name}, which are not real numbers")
        if not 1 <= len(self.shape) <= 2 or math.prod(self.shape[1:]) >= 2**32:
            raise InputError(f"{what} has the shape {self.shape}")
        shape, strides = (*self.shape, 1), (*self.strides, 0)
        return (
            self.address,
            _TYPES.index(code) + 1,
            (shape[0], shape[1]),
            (strides[0], strides[1]),
            self.stream,
        )


def _compact(shape: Sequence[int], size: int) -> tuple[int, ...]:
    return tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _from_dlpack(value: Any) -> Given:
    capsule = value.__dlpack__(stream=_LEGACY_STREAM)
    address, (code, bits, lanes), shape, steps = _native.dlpack_describe(capsule)
    size = bits // 8
    type_code = f"{_DL_KINDS.get(code, '?') if lanes == 1 else '?'}{size}"
    strides = tuple(step * size for step in steps) or _compact(shape, size)
    return Given(capsule, address, type_code, tuple(shape), strides, True, _LEGACY_STREAM)


def _from_cuda_interface(value: Any) -> Given:
    found = value.__cuda_array_interface__
    dtype, shape = np.dtype(found["typestr"]), tuple(found["shape"])
    strides = tuple(found.get("strides") or _compact(shape, dtype.itemsize))
    code = dtype.str[1:] if dtype.isnative else dtype.str
    given = Given(value, found["data"][0], code, shape, strides, True, found.get("stream"))
    if found.get("mask") is None:
        return given
    mask = _from_cuda_interface(found["mask"])
    if mask.shape != shape or mask.type_code[1:] != "1":
        raise InputError("a mask must have one byte for each value")
    return replace(given, mask=mask)


def _from_host(value: Any, what: str) -> Given:
    array = np.asarray(value)
    if array.dtype.kind in "OUS" and any(isinstance(item, str | bytes) for item in array.flat):
        raise InputError(
            f"{what} has text. Give a table, or codes with their `categories` or `classes`"
        )
    if array.dtype.kind in "mM":
        array = (array - np.zeros((), array.dtype)) / np.timedelta64(1, "s")
    if array.dtype.kind == "O" or (array.dtype.kind == "f" and array.itemsize > 8):
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} has elements that are not numbers: {error}") from error
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    given = Given(array, array.ctypes.data, array.dtype.str[1:], array.shape, array.strides)
    if np.ma.isMaskedArray(value) and np.ma.is_masked(value):
        return replace(given, mask=_from_host(~np.ma.getmaskarray(value), what))
    return given


def is_on_device(value: Any) -> bool:
    """Whether `value` is an array in a GPU's memory."""
    if hasattr(value, "__dlpack_device__") and not hasattr(value, "__arrow_c_array__"):
        return value.__dlpack_device__()[0] in (_DL_CUDA, _DL_CUDA_MANAGED)
    return hasattr(value, "__cuda_array_interface__")


def describe(value: Any, what: str) -> Given:
    """Finds where an array is. DLPack comes first, as only it tells of PyTorch's streams."""
    if not is_on_device(value):
        return _from_host(value, what)
    return _from_dlpack(value) if hasattr(value, "__dlpack__") else _from_cuda_interface(value)
