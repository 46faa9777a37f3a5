"""Arguments, results and errors, which are alike on every target."""

import array
import inspect
import multiprocessing
import os
import pickle
import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sluice
from numpy.testing import assert_array_equal
from support import OldTensor, Tensor, kernels, picture, spread

TARGET = os.environ["TARGET"]
module = kernels(TARGET)


def misaligned(shape, dtype):
    return np.ndarray(shape, dtype, np.zeros(1 + 8 * np.prod(shape), np.uint8), offset=1)


class Arrays(unittest.TestCase):
    def test_one_output_comes_alone_and_several_as_a_tuple(self):
        image = picture(37, 150)
        assert_array_equal(module.spread(image), spread(image), strict=True)
        doubled, total, is_empty = module.summary(np.float32([1, 2, 4]))
        assert_array_equal(doubled, [2, 4, 8])
        self.assertEqual((type(total), total, is_empty), (float, 7, False))
        doubled, total, is_empty = module.summary(np.float32([]))
        self.assertEqual((np.asarray(doubled).shape, total, is_empty), ((0,), 0, True))

    def test_any_layout_of_an_input(self):
        image = picture(12, 20)
        frozen = image.copy()
        frozen.flags.writeable = False
        views = [image[2:9, 3:8], image[::2], image.T, image[::-1], image[:, ::-1], image[:, ::3]]
        views += [image[:, 4:5], image[3:4], np.broadcast_to(image[0], (5, 20)), frozen]
        views += [np.lib.stride_tricks.sliding_window_view(image[0], 4), image[:1, ::2]]
        for view in views:
            for given in view, Tensor(view):
                assert_array_equal(module.spread(given), spread(view))
        odd = misaligned((3,), np.float32)
        odd[:] = [1, 2, 4]
        for given in odd, odd.astype(">f4"), [1, 2, 4.0], array.array("f", odd), OldTensor(odd + 0):
            self.assertEqual(module.summary(given)[1], 7)

    def test_any_layout_of_an_output(self):
        image = picture(4, 6)
        for choose in (
            lambda canvas: canvas[1:5, 2:8],
            lambda canvas: canvas[:8:2, :12:2],
            lambda canvas: canvas[:6, :4].T,
            lambda canvas: canvas[4:0:-1, :6],
        ):
            for wrap in np.asarray, Tensor, OldTensor:
                canvas, expected = np.full((2, 10, 12), 7, np.uint16)
                choose(expected)[...] = spread(image)
                dst = wrap(choose(canvas))
                self.assertIs(module.spread(image, dst=dst), dst)
                assert_array_equal(canvas, expected)
        for dst in misaligned((4, 6), np.uint16), np.zeros((4, 6), ">u2"):
            assert_array_equal(module.spread(image, dst=dst), spread(image))

    def test_inputs_may_overlap_and_change_between_calls(self):
        values = np.float32([1, 2, 4])
        first = module.add(values[:2], values[1:])
        values += 1
        assert_array_equal(module.add(values, values), [4, 6, 10])
        assert_array_equal(module.add(first, first), [6, 12])

    def test_a_window_is_not_copied(self):
        image, canvas = picture(300, 400), np.zeros((300, 400), np.uint16)

        def peak_bytes(src, dst):
            tracemalloc.start()
            module.spread(src, dst=dst)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return peak

        for wrap in np.asarray, Tensor:
            self.assertLess(peak_bytes(wrap(image[::2, 5:305]), wrap(canvas[:150, :300])), 20000)
        self.assertGreater(peak_bytes(image[:300, :150].T, canvas[:150, :300]), 150 * 300)

    def test_sizes_and_scalars_give_shapes(self):
        assert_array_equal(module.ramp(0.5, N=3), [0, 0.5, 1])
        assert_array_equal(module.ramp(lambda_=2, row=np.zeros(2, np.float32)), [0, 2])
        assert_array_equal(module.stretch([5, 6], 2.6), [5, 6, 6, 6])
        # 10 * 0.9 is just under 9 if the product is not rounded to f32.
        self.assertEqual(module.stretch(np.zeros(10, np.int32), 0.9).shape, (8,))

    def test_an_inout_is_changed_in_place(self):
        whole = np.float32([1, 0, 2, 0])
        state = whole[::2]
        self.assertEqual(module.advance(state, 4, [10, 20]), (state, 5))
        assert_array_equal(whole, [11, 0, 22, 0])

    def test_scalars_keep_their_values(self):
        wide, big = module.echo(np.uint8(255), -(2**53), 2**64 - 1, 0.1, np.array(0.1), np.False_)
        assert_array_equal(wide, [255, -(2**53), float(np.float16(0.1)), -0.1])
        self.assertEqual(big, 2**64 - 1)

    def test_a_device_array_suits_every_target(self):
        state = sluice.to_device(np.float32([1, 2]))
        module.advance(state, 0, sluice.to_device(np.float32([1, 1])))
        state.numpy()[0] = 99
        kernels("c").advance(state, 0, module.ramp(1, N=2))
        module.advance(state, 0, [1, 1])
        self.assertEqual((list(state), state[1], len(state)), ([3, 5], 5, 2))
        self.assertEqual((np.max(state), np.mean(state)), (5, 4))
        self.assertRaises(TypeError, np.add, state, 1, out=state)
        assert_array_equal(np.from_dlpack(state), pickle.loads(pickle.dumps(state)) * 1)


class Errors(unittest.TestCase):
    def test_each_wrong_argument_is_named_and_nothing_is_written(self):
        image, dst, floats = picture(2, 3), np.zeros((2, 3), np.uint16), np.zeros(4, np.float32)
        read_only = np.broadcast_to(dst, (2, 3))
        for message, call in {
            "spread: src must hold uint8, not int16": lambda: module.spread(np.int16(image)),
            r"src must be u8\[H, W\], but has the shape \[3\]": lambda: module.spread(image[0]),
            r"dst must be u16\[H, W\] \(H = 3, W = 2\)": lambda: module.spread(image.T, dst=dst),
            r"src must be .* \(H = 5, W = 3\)": lambda: module.spread(image, H=5),
            "dst is an output, but is read-only": lambda: module.spread(image, dst=read_only),
            "dst is an output, but is read-": lambda: module.spread(image, dst=Tensor(read_only)),
            "must be an array, not list": lambda: module.spread(image, dst=dst.tolist()),
            "uint8 does not hold all": lambda: module.spread([[1, 256]]),
            "int32 does not hold all": lambda: module.stretch([1.5], 1),
            "float32 does not hold all": lambda: module.summary([1e300]),
            "src is missing": lambda: module.spread(),
            "src is given twice": lambda: module.spread(image, src=image),
            "takes src by position": lambda: module.spread(image, dst),
            "takes src, dst, H, W, not out": lambda: module.spread(image, out=dst),
            "no argument fixes N": lambda: module.ramp(1),
            "the size N must be from 0": lambda: module.ramp(1, N=-1),
            "lambda must be f32, not '1'": lambda: module.ramp("1", N=1),
            "a is 256, which does not fit u8": lambda: module.echo(256, 0, 0, 0, 0, False),
            "b must be i64, not 1.5": lambda: module.echo(0, 1.5, 0, 0, 0, False),
            "f must be bool, not 2": lambda: module.echo(0, 0, 0, 0, 0, 2),
            r"b cannot have the shape \[-1\] \(N = 1, scale = 0": lambda: module.stretch([1], 0),
            "stretch: .*scale < 100": lambda: module.stretch([1], 100),
            "doubled overlaps a$": lambda: module.summary(floats[:3], doubled=floats[1:]),
            "summary: doubled overlaps a": lambda: module.summary(floats[:2], doubled=floats[::2]),
        }.items():
            with self.subTest(message), self.assertRaisesRegex(sluice.ArgumentError, message):
                call()
        self.assertFalse(dst.any())
        assert_array_equal(module.spread(image), spread(image))

    def test_an_unknown_pipeline_lists_the_others(self):
        with self.assertRaisesRegex(AttributeError, "no pipeline 'blur'; it has spread, summary"):
            module.blur(picture(2, 2))


class Description(unittest.TestCase):
    def test_comments_are_docstrings(self):
        self.assertEqual(
            inspect.getdoc(module.spread),
            "Adds each element's neighbours to it.\n\n"
            'src  in     u8[H, W]\n    Any "picture".\ndst  out    u16[H, W]',
        )

    def test_signatures_have_types(self):
        floats = "numpy.ndarray[typing.Any, numpy.dtype[numpy.float32]]"
        self.assertEqual(
            str(inspect.signature(module.ramp)),
            f"(lambda_: float, *, row: {floats} | None = None, N: int | None = None) -> "
            + (floats if TARGET == "c" else "sluice.DeviceArray"),
        )

    def test_explain_is_text_and_a_page(self):
        report = module.spread.explain("cuda", H=10, W=20)
        self.assertIn("spread on cuda: 1 kernel", str(report))
        self.assertIn("to the device, 200 bytes", report.text)
        self.assertRegex(report._repr_html_(), '^<iframe [^>]*srcdoc="&lt;[^<>"]*about:srcdoc')
        self.assertIn(f"echo on {TARGET}", repr(module.explain()))
        with self.assertRaisesRegex(sluice.ArgumentError, "spread has no size 'N'"):
            module.spread.explain(N=1)


def spread_in_child(image):
    return np.asarray(module.spread(image))


class Workers(unittest.TestCase):
    def test_threads(self):
        images = [picture(1 + 7 * i, 40 + i) for i in range(24)]
        with ThreadPoolExecutor(6) as pool:
            for image, result in zip(images, pool.map(module.spread, images), strict=True):
                assert_array_equal(result, spread(image))

    def test_a_fork_works_on_c_and_is_refused_on_a_device(self):
        image = picture(600, 300) if TARGET == "c" else picture(3, 3)
        module.spread(image)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pending = pool.apply_async(spread_in_child, [image])
            if TARGET == "c":
                assert_array_equal(pending.get(60), spread(image))
            else:
                self.assertRaisesRegex(sluice.RunError, "after a fork", pending.get, 60)

    def test_a_pipeline_is_sent_to_a_new_process(self):
        image = picture(5, 6)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert_array_equal(pool.apply_async(module.spread, [image]).get(300), spread(image))
