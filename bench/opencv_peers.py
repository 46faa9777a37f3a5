"""The pipelines for which OpenCV has the same operation."""

from functools import partial

import cv2
import numpy as np

from timing import THREADS, Call
from workloads import Workload


def opencv_call(name: str, work: Workload) -> Call | None:
    cv2.setNumThreads(THREADS)
    src, dst = np.asarray(next(iter(work.inputs.values()))), work.output
    clamp = cv2.BORDER_REPLICATE

    def resize() -> None:
        for plane, resized in zip(src, dst, strict=True):
            cv2.resize(plane, resized.shape[::-1], resized)

    calls: dict[str, Call] = {
        "blur": partial(cv2.blur, src, (3, 3), dst, borderType=clamp),
        "gaussian5": partial(cv2.GaussianBlur, src, (5, 5), 0, dst, borderType=clamp),
        "equalize": partial(cv2.equalizeHist, src, dst),
        "max_filter": partial(cv2.dilate, src, np.ones((53, 53), np.uint8), dst, borderType=clamp),
        "resize": resize,
    }
    return calls.get(name)
