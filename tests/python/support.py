"""What the tests of the Python package share. test_python.cpp installs it, and runs them."""

from functools import cache
from pathlib import Path

import numpy as np
import sluice

HERE = Path(__file__).parent


@cache
def kernels(target):
    return sluice.load(HERE / "kernels.pipe", target=target)


def picture(*shape):
    return np.random.default_rng(1).integers(0, 256, shape, np.uint8)


def spread(image):
    """What the pipeline of that name computes."""
    padded = np.pad(np.asarray(image, np.uint16), 1, "edge")
    return padded[1:-1, :-2] + padded[1:-1, 1:-1] + padded[2:, 1:-1]


class Tensor:
    """Another library's array, of which only DLPack is known."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldTensor(Tensor):
    """One from before DLPack 1.0."""

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()
