"""Times filters on one channel through NumPy, against SciPy's. All run on one thread."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage
import scipy.signal

import convkit
from convkit._turns import take_turns
from performance import ROUNDS

FILTERS = (  # the image, and the kernel
    ((32, 32), (3, 3)),
    ((256, 256), (3, 3)),
    ((1080, 1920), (3, 3)),
    ((1080, 1920), (7, 7)),
    ((600, 800), (1, 31)),
    ((512, 512), (15, 15)),
)


def compare(size: tuple[int, int], taps: tuple[int, int], rounds: int) -> dict[str, list[float]]:
    random = np.random.default_rng(0)
    image, kernel = random.random(size, np.float32), random.random(taps, np.float32)
    x, w = image[None, :, :, None], kernel[None, :, :, None]
    calls: dict[str, Callable[[], Any]] = {
        "convkit": lambda: convkit.conv(x, w, padding="same", threads=1)[0, :, :, 0],
        "ndimage": lambda: scipy.ndimage.correlate(image, kernel, mode="constant"),
        "signal": lambda: scipy.signal.convolve2d(image, kernel[::-1, ::-1], mode="same"),
    }
    for peer in ("ndimage", "signal"):
        np.testing.assert_allclose(calls["convkit"](), calls[peer](), rtol=1e-5)
    return take_turns(calls, rounds)


def measure(quick: bool) -> dict[str, Any]:
    filters, rounds = (FILTERS[:1], 2) if quick else (FILTERS, ROUNDS)
    times = {"{}×{} by {}×{}".format(*a, *b): compare(a, b, rounds) for a, b in filters}
    return {"version": scipy.__version__, "filters": times}
