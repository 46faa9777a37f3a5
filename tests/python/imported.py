"""Pipelines that import C."""

import ctypes
import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import sluice
from numpy.testing import assert_array_equal
from support import HERE

TARGET = os.environ["TARGET"]
module = sluice.load(HERE / "imports.pipe", TARGET, link=HERE / "host.c")


class Imported(unittest.TestCase):
    def test_a_record_is_a_dictionary_or_an_object(self):
        data = np.float32([1, 0, 2, 0, 3])
        for record in (
            {"data": data[::2], "range.first": 1, "weights": np.float32([0, 10])},
            SimpleNamespace(
                data=data[::2], range={"first": 2}, weights=np.float32([0, 2]), count=3
            ),
        ):
            returned, copy = module.weigh(record)
            self.assertIs(returned, record)
            assert_array_equal(copy, data[::2])
        assert_array_equal(data, [1, 0, 20, 0, 60])

    def test_a_record_is_checked(self):
        good = {"data": np.zeros(3, np.float32), "range.first": 0, "weights": np.zeros(2, "f4")}
        for message, change in {
            "s.range.first is missing": {"range.first": None},
            r"s.data must be .*s.count = 4": {"count": 4},
            r"s.weights must be f32\[2\]": {"weights": np.zeros(1, np.float32)},
        }.items():
            self.assertRaisesRegex(sluice.ArgumentError, message, module.weigh, good | change)

    def test_a_handle_is_an_int_or_a_ctypes_value(self):
        counter = ctypes.c_int32(42)
        self.assertEqual(module.look(ctypes.pointer(counter)), 42)
        self.assertEqual(module.look(ctypes.addressof(counter)), 42)
        self.assertRaisesRegex(sluice.ArgumentError, "of 8 bytes", module.look, counter)

    def test_python_runs_during_a_call(self):
        # On c, the second caller is the pipeline too. A device takes one call at a time.
        other = module.gather if TARGET == "c" else module.gather._library.code.meet
        with ThreadPoolExecutor(2) as pool:
            calls = [pool.submit(module.gather, 2), pool.submit(other, 2)]
            self.assertEqual([call.result() for call in calls], [1, 1])
