"""The arguments that each pipeline is timed with."""

from dataclasses import dataclass

import numpy as np

from example_inputs import photograph
from sluice_command import Array

WIDTH, HEIGHT = 2560, 1536

SUITE = [
    "blur",
    "harris",
    "unsharp",
    "equalize",
    "bilateral_grid",
    "camera",
    "laplacian",
    "nl_means",
    "stencil_chain",
    "iir_blur",
    "max_filter",
    "resize",
    "conv_layer",
    "softmax",
    "diffusion",
]
EXTRAS = [
    "gaussian5",
    "sobel",
    "guided_filter",
    "thin_edges",
    "stereo",
    "motion_mask",
    "optical_flow",
    "block_dct",
    "rotate",
    "sauvola",
]
#: No pass has been tuned on these.
UNTUNED = ["separable", "bilateral", "feather"]


@dataclass
class Workload:
    #: In the order of the parameters.
    inputs: dict[str, Array | np.generic]
    output: Array
    sizes: dict[str, int]
    #: What the output holds before a call that updates it.
    initial: Array | None = None

    def floor_bytes(self) -> int:
        """Each input read once and the output written once."""
        arrays = [*self.inputs.values(), self.output, self.initial]
        return sum(array.nbytes for array in arrays if array is not None)


def aligned(array: Array) -> Array:
    """A dense copy that starts on a cache line, as image libraries allocate."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def mosaic(rgb: Array) -> Array:
    y, x = np.mgrid[: rgb.shape[0], : rgb.shape[1]]
    return np.array(rgb[y, x, y % 2 + x % 2], np.uint16) * np.uint16(4)


def workload_of(name: str, scale: float = 1) -> Workload:
    """`scale` multiplies the two longest sides."""
    random = np.random.default_rng(0)
    width, height = 2 * int(WIDTH * scale / 2), 2 * int(HEIGHT * scale / 2)
    real = np.float32

    def gray(dtype: type[np.generic] = np.uint8) -> Array:
        return photograph("camera.png", width, height).astype(dtype)

    def rgb() -> Array:
        return photograph("astronaut.png", width, height)

    def planes() -> Array:
        return np.moveaxis(rgb(), 2, 0).astype(real) / 255

    def noise(*shape: int) -> Array:
        return random.standard_normal(shape, np.float32)

    def workload(like: Array, sizes: dict[str, int], **inputs: Array | np.generic) -> Workload:
        own = {k: aligned(v) if isinstance(v, np.ndarray) else v for k, v in inputs.items()}
        return Workload(own, aligned(like), {"H": height, "W": width, **sizes})

    def filter_of(src: Array, **scalars: np.generic) -> Workload:
        return workload(src, {}, src=src, **scalars)

    match name:
        case "harris":
            return workload(gray(real), {}, rgb=rgb())
        case "unsharp":
            return filter_of(planes())
        case "bilateral_grid" | "max_filter":
            return filter_of(gray(real) / 255)
        case "camera":
            matrix = np.array(
                [[425, -127, -42, 0], [-70, 398, -72, 0], [3, -148, 401, 0]], np.int16
            )
            output = np.zeros((3, height, width), np.uint8)
            return workload(output, {}, raw=mosaic(rgb()), matrix=matrix, gamma=real(2.2))
        case "laplacian":
            return filter_of(gray(real) / 255, boost=real(1.5))
        case "nl_means":
            return filter_of(planes(), sigma=real(0.12))
        case "stencil_chain":
            return filter_of(gray(np.uint16))
        case "iir_blur":
            return workload(planes(), {"C": 3}, src=planes(), alpha=real(0.1))
        case "resize":
            sizes = {"C": 3, "NewH": height * 3 // 4, "NewW": width * 3 // 4}
            return workload(np.zeros(tuple(sizes.values()), real), sizes, src=planes())
        case "conv_layer":
            rows, columns, channels = int(80 * scale), int(100 * scale), 128
            return workload(
                noise(rows, columns, channels),
                {"H": rows, "W": columns, "Inputs": channels, "Outputs": channels},
                src=noise(rows + 2, columns + 2, channels),
                weights=noise(3, 3, channels, channels),
                bias=noise(channels),
            )
        case "softmax":
            side = int(4096 * scale)
            logits = noise(side, side).astype(np.float16)
            return workload(logits, {"H": side, "W": side}, src=logits)
        case "diffusion":
            side = int(256 * scale)
            grid = noise(256, side, side)
            sizes = {"D": 256, "H": side, "W": side}
            steps = workload(grid, sizes, rate=real(0.1), steps=np.int32(4))
            steps.initial = grid
            return steps
        case "guided_filter":
            return filter_of(gray(real) / 255, epsilon=real(0.01))
        case "stereo":
            return workload(gray(), {}, first=gray(), second=np.roll(gray(), -7, axis=1))
        case "optical_flow":
            frame = gray(real) / 255
            output = np.zeros((2, height, width), real)
            return workload(output, {}, before=frame, after=np.roll(frame, (1, 1), axis=(0, 1)))
        case "block_dct":
            frequency, place = np.mgrid[:8, :8]
            basis = np.cos((2 * place + 1) * frequency * np.pi / 16).astype(real) / 2
            return workload(gray(real), {}, src=gray(), basis=basis)
        case "motion_mask":
            background = np.roll(rgb(), 9, axis=1)
            return workload(gray(), {}, frame=rgb(), background=background, threshold=np.uint8(20))
        case "rotate":
            return filter_of(gray(real) / 255, cosine=np.int16(3956), sine=np.int16(1060))
        case "sauvola":
            return filter_of(gray(), bias=real(0.2))
        case "separable":
            bell = np.exp(-(np.arange(-5, 6) ** 2) / 8)
            return workload(gray(), {}, src=gray(), taps=(bell / bell.sum()).astype(real))
        case "bilateral":
            return filter_of(gray(real) / 255, sigma=real(0.1))
        case "feather":
            return workload(rgb(), {}, front=rgb(), back=rgb()[::-1], mask=gray())
        case _:
            return filter_of(gray())
