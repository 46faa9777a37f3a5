"""The arrays that the examples are measured on."""

import numpy as np
from PIL import Image

from sluice_command import ROOT, Array


def photograph(file: str, width: int, height: int) -> Array:
    return np.array(Image.open(ROOT / "examples" / "images" / file).resize((width, height)))


def rotation_maps(width: int, height: int) -> dict[str, Array]:
    """Five degrees about the centre, so that the corners read the border."""
    y, x = np.mgrid[:height, :width]
    centre = complex(width, height) / 2
    point = 256 * ((x + 1j * y - centre) * np.exp(1j * np.radians(5)) + centre)
    return {"map_x": point.real.astype(np.int32), "map_y": point.imag.astype(np.int32)}


def inputs_of(example: str, width: int, height: int) -> dict[str, Array]:
    """In the order of the parameters, for an output of that size."""
    random = np.random.default_rng(0)
    gray = photograph("camera.png", width, height)

    def noise(dtype: type[np.integer], *shape: int) -> Array:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    match example:
        case "conv3x3":
            sharpen = np.array([[-1, -4, -2], [-3, 40, -5], [0, -6, -3]], np.int8)
            return {"src": gray, "weights": sharpen}
        case "demosaic":
            return {"raw": noise(np.uint8, height, width)}
        case "downsample":
            return {"src": photograph("camera.png", 2 * width, 2 * height)}
        case "fir":
            return {"samples": noise(np.int16, width * height), "taps": noise(np.int16, 16) // 8}
        case "harris":
            return {"rgb": photograph("astronaut.png", width, height)}
        case "lut":
            return {"a": gray, "b": noise(np.uint8, height, width), "table": noise(np.int16, 8, 8)}
        case "nv12_to_rgb":
            return {"luma": gray, "chroma": noise(np.uint8, height // 2, width // 2, 2)}
        case "warp":
            return {"src": gray, **rotation_maps(width, height)}
        case _:
            return {"src": gray}


def result_of(example: str) -> str:
    """The name of the output parameter."""
    names = {"demosaic": "rgb", "fir": "filtered", "harris": "response", "nv12_to_rgb": "rgb"}
    return names.get(example, "dst")
