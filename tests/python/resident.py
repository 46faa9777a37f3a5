"""Keeps arrays on a device through 20 steps, and prints the runtime's counts of that."""

import os

import numpy as np
import sluice
from support import HERE, kernels

TARGET = os.environ["TARGET"]
state = sluice.to_device(np.zeros(1000, np.float32))
rate = kernels(TARGET).ramp(1, N=1000)
# On an emulator, each file has a device of its own.
other = sluice.load(HERE / "same.pipe", TARGET) if TARGET == "opencl" else None
for _ in range(20):
    kernels(TARGET).advance(state, 0, other.same(rate) if other else rate)
before = kernels(TARGET).ramp.stats()
assert (before["to_device_bytes"], before["to_host_bytes"]) == (4000, 0), before
assert before["device_allocations"] <= 3, before
for _ in range(2):
    np.testing.assert_array_equal(state, 20 * np.arange(1000))
after = kernels(TARGET).ramp.stats()
print(after["launches"], after["to_device_bytes"], after["to_host_bytes"])
