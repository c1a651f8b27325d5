"""Times filters on one channel through NumPy, against SciPy's. SciPy runs on one thread."""

import math
import statistics
import timeit
from collections.abc import Callable

import numpy as np
import scipy.ndimage
import scipy.signal

import convkit

ROUNDS, LEAST_SECONDS = 7, 0.02
FILTERS = (  # the image, and the kernel
    ((32, 32), (3, 3)),
    ((256, 256), (3, 3)),
    ((1080, 1920), (3, 3)),
    ((1080, 1920), (7, 7)),
    ((600, 800), (1, 31)),
    ((600, 800), (31, 1)),
    ((512, 512), (15, 15)),
)


def seconds_of(call: Callable[[], object]) -> float:
    calls = math.ceil(LEAST_SECONDS / timeit.timeit(call, number=1))
    return statistics.median(timeit.repeat(call, number=calls, repeat=ROUNDS)) / calls


def compare(size: tuple[int, int], taps: tuple[int, int]) -> list[float]:
    random = np.random.default_rng(0)
    image, kernel = random.random(size, np.float32), random.random(taps, np.float32)
    x, w = image[None, :, :, None], kernel[None, :, :, None]
    calls = (
        lambda: convkit.conv(x, w, padding="same")[0, :, :, 0],
        lambda: convkit.conv(x, w, padding="same", threads=1)[0, :, :, 0],
        lambda: scipy.ndimage.correlate(image, kernel, mode="constant"),
        lambda: scipy.signal.convolve2d(image, kernel[::-1, ::-1], mode="same"),
    )
    for call in calls[1:]:
        np.testing.assert_allclose(call(), calls[0](), rtol=1e-5)
    return [seconds_of(call) for call in calls]


def main() -> None:
    names = ("convkit", "on 1 thread", "ndimage", "convolve2d")
    print(f"{'microseconds':20}", *(f"{name:>12}" for name in names))
    for size, taps in FILTERS:
        title = "{}x{} by {}x{}".format(*size, *taps)
        print(f"{title:20}", *(f"{seconds * 1e6:12.1f}" for seconds in compare(size, taps)))


if __name__ == "__main__":
    main()
