"""Compares the standard library, run by `ref`, with OpenCV, SciPy and NumPy.

Usage: test_peers.py SLUICE
"""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import cv2
import numpy as np
from scipy import linalg, ndimage

SLUICE = sys.argv.pop(1)
INSIDE = np.s_[..., 1:-1, 1:-1]


def noise(dtype, *shape):
    random = np.random.default_rng(1)
    shape = shape or (36, 52)
    if np.issubdtype(dtype, np.floating):
        return random.random(shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def run(name, src, sizes=(), **others):
    file, pipeline = name.split(".")
    with tempfile.TemporaryDirectory() as folder:
        command = [SLUICE, "run", Path(__file__).with_name(f"{file}.pipe"), "--target", "ref"]
        command += ["--pipeline", pipeline, "--out", f"dst={folder}/dst.npy"]
        for key, array in {"src": src, **others}.items():
            np.save(f"{folder}/{key}.npy", array)
            command += ["--in", f"{key}={folder}/{key}.npy"]
        for size in sizes:
            command += ["--size", size]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return np.load(f"{folder}/dst.npy")


def check(actual, expected, within=None):
    if within is None:
        within = {"float32": 2e-5, "float64": 1e-12}.get(actual.dtype.name, 0)
    assert actual.shape == np.shape(expected), (actual.shape, np.shape(expected))
    np.testing.assert_allclose(actual.astype(float), np.asarray(expected, float), 0, within)


U8, U16, F32, F64 = (noise(each) for each in (np.uint8, np.uint16, np.float32, np.float64))


class Peers(unittest.TestCase):
    def test_blurs(self):
        sigma = float(np.float32(1.2))
        check(run("filter.gaussian_u8", U8), cv2.GaussianBlur(U8, (7, 7), sigma), 1)
        check(run("filter.gaussian_f64", F64), cv2.GaussianBlur(F64, (7, 7), sigma))
        check(run("filter.box_u8", U8), cv2.blur(U8, (5, 5)))
        check(run("filter.box_f32", F32), cv2.blur(F32, (5, 5)))

    def test_sobel(self):
        for name, src, depth in ("u8", U8, cv2.CV_16S), ("f32", F32, cv2.CV_32F):
            expected = [cv2.Sobel(src, depth, 1, 0), cv2.Sobel(src, depth, 0, 1)]
            check(run(f"filter.sobel_{name}", src), expected)

    def test_median(self):
        check(run("filter.median3", U8), ndimage.median_filter(U8, 3, mode="mirror"))
        check(run("filter.median5", F32), ndimage.median_filter(F32, 5, mode="mirror"), 0)

    def test_morphology(self):
        three, five, signed = np.ones((3, 3)), np.ones((5, 5)), noise(np.int16)
        check(run("filter.eroded", U8), cv2.erode(U8, five))
        check(run("filter.dilated", signed), cv2.dilate(signed, three))
        check(run("filter.opened", U8), cv2.morphologyEx(U8, cv2.MORPH_OPEN, three))
        check(run("filter.closed", U16), cv2.morphologyEx(U16, cv2.MORPH_CLOSE, five))

    def test_resize(self):
        kinds = {"linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}
        kinds |= {"lanczos": cv2.INTER_LANCZOS4, "area": cv2.INTER_AREA}
        for kind, method in kinds.items():
            for rows, columns in [(23, 17), (12, 26)] + [(50, 131)] * (kind != "area"):
                for name, src, within in ("u8", U8, 1), ("f32", F32, None):
                    with self.subTest(kind=kind, rows=rows, type=name):
                        ours = run(f"resize.{kind}_{name}", src, [f"OH={rows}", f"OW={columns}"])
                        check(ours, cv2.resize(src, (columns, rows), interpolation=method), within)

    def test_sampling(self):
        # Odd multiples of 1/32 are never ties, and OpenCV does not round them.
        at = ((noise(np.int16, 2, 500) % 800 * 2 - 99) / 32).astype(np.float32)
        expected = [ndimage.map_coordinates(F32, at, order=n, mode="nearest") for n in (0, 1)]
        cubic = cv2.remap(F32, at[1:], at[:1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        check(run("sample.points", F32, at=at), [*expected, cubic[0]])

    def test_warps(self):
        m = np.array([[0.9, 0.3, -4], [-0.2, 1.1, 3], [0.002, -0.001, 1]], np.float32)
        how = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
        check(run("sample.affine", U8, m=m[:2]), cv2.warpAffine(U8, m[:2], (52, 36), **how), 1)
        check(run("sample.perspective", F32, m=m), cv2.warpPerspective(F32, m, (52, 36), **how))

    def test_pyramids(self):
        for name, src in ("u8", U8[:35]), ("f32", F32[:, :51]):
            check(run(f"pyramid.down_{name}", src), cv2.pyrDown(src))
            check(run(f"pyramid.up_{name}", src)[1:, 1:], cv2.pyrUp(src)[1:, 1:])

    def test_colours(self):
        for name, dtype in ("u8", np.uint8), ("u16", np.uint16), ("f32", np.float32):
            src = noise(dtype, 20, 30, 3)
            check(run(f"color.gray_{name}", src), cv2.cvtColor(src, cv2.COLOR_RGB2GRAY))
        src, order = noise(np.uint8, 20, 30, 3), [0, 2, 1]
        check(run("color.to_ycbcr", src), cv2.cvtColor(src, cv2.COLOR_RGB2YCrCb)[..., order])
        check(run("color.from_ycbcr", src), cv2.cvtColor(src[..., order], cv2.COLOR_YCrCb2RGB))

    def test_nv12(self):
        frame = noise(np.uint8, 30, 32)
        ours = run("color.from_nv12", frame[:20], uv=frame[20:].reshape(10, 16, 2))
        check(ours, cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), 1)
        blocks = noise(np.uint8, 10, 16, 3).repeat(2, 0).repeat(2, 1)
        planes = cv2.cvtColor(blocks, cv2.COLOR_RGB2YUV_I420)
        ours = run("color.to_nv12", blocks)
        check(ours[..., 0], planes[:20], 1)
        check(ours[::2, ::2, 1:].transpose(2, 0, 1), planes[20:].reshape(2, 10, 16), 1)

    def test_srgb(self):
        # A grey's lightness in CIE L*a*b* follows from its light, and OpenCV finds that from sRGB.
        values = np.linspace(0, 1, 64)
        light, encoded = run("color.gamma", values)
        grey = np.float32(values)[None, :, None].repeat(3, 2)
        lightness = np.where(light > 0.008856, 116 * np.cbrt(light) - 16, 903.3 * light)
        check(lightness, cv2.cvtColor(grey, cv2.COLOR_RGB2Luv)[0, :, 0], 0.05)
        check(run("color.gamma", encoded)[0], values, 1e-7)

    def test_packings(self):
        for bits, group in (10, 4), (12, 2):
            pixels = noise(np.uint16, 6, 8, group) >> (16 - bits)
            spare = bits - 8
            low = ((pixels & ((1 << spare) - 1)) << (spare * np.arange(group))).sum(
                2, keepdims=True
            )
            packed = np.uint8(np.concatenate([pixels >> spare, low], 2)).reshape(6, -1)
            check(run(f"raw.raw{bits}", packed), pixels.reshape(6, -1))

    def test_demosaic(self):
        inside = np.s_[1:-1, 1:-1]
        check(run("raw.rggb", U8)[inside], cv2.demosaicing(U8, cv2.COLOR_BayerRGGB2RGB)[inside])
        check(run("raw.grbg", U16)[inside], cv2.demosaicing(U16, cv2.COLOR_BayerGRBG2RGB)[inside])

    def test_histograms(self):
        dull = np.uint8(U8 // 4 + U8[::-1] // 8 + 30)
        check(run("histogram.counts", U8), cv2.calcHist([U8], [0], None, [200], [0, 200]).ravel())
        for src in dull, dull * 0 + 7:
            check(run("histogram.equalized", src), cv2.equalizeHist(src))
        for src in dull, dull[:35, :50], np.tile(dull, (3, 3)):
            check(run("histogram.adaptive", src), cv2.createCLAHE(3, (4, 2)).apply(src), 1)

    def test_integrals(self):
        check(run("histogram.sums_u8", U8), cv2.integral(U8))
        check(run("histogram.sums_f32", F32), cv2.integral(F32, sdepth=cv2.CV_64F), 1e-9)

    def test_fixed_point(self):
        for bits, dtype in (15, np.int16), (31, np.int32):
            src = noise(dtype, 2, 200)
            src[:, :2] = [-(1 << bits), (1 << bits) - 1]
            a, b = src.astype(np.int64)
            shifts = np.arange(200) % (bits + 1)
            product = np.minimum((a * b + (1 << (bits - 1))) >> bits, (1 << bits) - 1)
            check(run(f"fixed.q{bits}", src), [product, np.floor(a / 2.0**shifts + 0.5)])

    def test_differences(self):
        check(run("differences.slopes", F64)[INSIDE], np.array(np.gradient(F64, 0.1))[::-1][INSIDE])
        check(run("differences.curvature", F32), ndimage.laplace(F32, mode="mirror"))
        volume, field = noise(np.float64, 5, 6, 7), noise(np.float32, 2, 9, 11)
        check(run("differences.volume", volume), 4 * ndimage.laplace(volume, mode="wrap"))
        flux = np.gradient(field[0], 2, axis=1) + np.gradient(field[1], 2, axis=0)
        check(run("differences.flux", field)[INSIDE], flux[INSIDE])

    def test_tridiagonal(self):
        src = noise(np.float64, 4, 12, 3)
        ours = run("differences.solved", src)
        for column, (lower, diagonal, upper, right) in enumerate(src.transpose(2, 0, 1)):
            bands = [np.roll(upper, 1), 3 + diagonal, np.roll(lower, -1)]
            check(ours[:, column], linalg.solve_banded((1, 1), np.array(bands), right))


if __name__ == "__main__":
    unittest.main()
