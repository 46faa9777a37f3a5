"""DLPack tensors in the emulator's device memory, which the host cannot touch."""

import ctypes
import unittest
from ctypes import c_size_t, c_void_p

import numpy as np
import sluice
from numpy.testing import assert_array_equal
from sluice._arrays import _capsule_pointer, _Tensor
from support import kernels, picture, spread

module = kernels("cuda")
cuda = module.spread._library.code
TO_DEVICE, TO_HOST = 1, 2


class CudaTensor:
    """The view that `choose` takes of a copy of `whole` on the device."""

    def __init__(self, whole, choose):
        self.whole, self.view, self.memory = whole, choose(whole), c_void_p()
        assert cuda.cudaMalloc(ctypes.byref(self.memory), c_size_t(whole.nbytes)) == 0
        self.copy(self.memory, c_void_p(whole.ctypes.data), TO_DEVICE)

    def copy(self, to, source, direction):
        assert cuda.cudaMemcpyAsync(to, source, c_size_t(self.whole.nbytes), direction, None) == 0
        assert cuda.cudaStreamSynchronize(None) == 0

    def read(self):
        self.copy(c_void_p(self.whole.ctypes.data), self.memory, TO_HOST)
        return self.view

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None, dl_device=None, **options):
        if dl_device == (1, 0):
            return self.read().__dlpack__(**options)
        assert stream is not None
        capsule = self.view.__dlpack__()
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        tensor.place, tensor.data = 2, self.memory.value
        tensor.offset = self.view.ctypes.data - self.whole.ctypes.data
        return capsule


class CudaTensors(unittest.TestCase):
    def test_windows_are_used_where_they_are(self):
        src = CudaTensor(picture(9, 40), lambda whole: whole[1:7, 3:20])
        dst = CudaTensor(np.zeros((6, 32), np.uint16), lambda whole: whole[:, 1:18])
        before = module.spread.stats()
        module.spread(src, dst=dst)
        self.assertEqual(module.spread.stats(), before | {"launches": before["launches"] + 1})
        assert_array_equal(dst.read(), spread(src.view))

    def test_any_other_input_goes_through_the_host(self):
        src = CudaTensor(picture(9, 40), np.transpose)
        assert_array_equal(module.spread(src), spread(src.view))
        assert_array_equal(kernels("c").spread(src), spread(src.view))
        dst = CudaTensor(np.zeros((9, 40), np.uint16), np.transpose)
        self.assertRaisesRegex(sluice.ArgumentError, "layout there", module.spread, src, dst=dst)
