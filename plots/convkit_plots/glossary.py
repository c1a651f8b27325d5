"""A line on each strategy, arithmetic and peer that the page names."""

from convkit_plots import style, tables, totals
from convkit_plots.markup import Markup, definitions
from convkit_plots.results import FP32, Result, Study

_TILES = "Winograd's method on tiles of {0}×{0} outputs: {1} times fewer multiplies on a 3×3 kernel"
CONVOLUTIONS = {
    "naive": "The definition as plain loops, summed in double precision. It is no fair rival.",
    "im2col": "Copies the input's windows into the rows of a matrix, a block at a time, and "
    "multiplies that by the weights.",
    "blocked": "The matrix product of im2col without the copy: it reads the input where it lies.",
    "depthwise": "Slides the kernel over many channels at once, for layers whose channels mix "
    "little or not at all.",
    "planar": "Fills its vectors with neighbouring pixels, for layers with too few output "
    "channels to fill them.",
    "winograd-f2": f"{_TILES.format(2, 2.25)}, paid for by transforms of the input and the output.",
    "winograd-f4": f"{_TILES.format(4, 4)}, with larger transforms and more rounding error.",
    "winograd-f6": f"{_TILES.format(6, 5.06)}, with the largest transforms and rounding error.",
    "winograd-fn": "Winograd's method for other kernel sizes and strides, which it cuts into "
    "pieces of 2 to 5 taps.",
    "default": "convkit's own choice, where the three passes of training use different strategies.",
    "im2col-openblas": "A peer: copies an image's windows into a matrix, which the OpenBLAS "
    "library multiplies.",
    "onednn": "A peer: the oneDNN library, which PyTorch uses on x86, in its fastest memory "
    "layout. Converting to that layout is not timed.",
}
PRODUCTS = {
    "naive": "The three plain loops of the definition. It is no fair rival.",
    "convkit": "convkit's matrix product, cvk_sgemm.",
    "openblas": "A peer: the OpenBLAS library's matrix product.",
    "onednn": "A peer: the oneDNN library's matrix product.",
}
# What follows the colon in a name.
VARIANTS = {
    "paired": "In 32-bit floats, with some multiplies traded for additions, which a core with "
    "spare adders does alongside.",
    "int16": "Multiplies in 16-bit integers, two in the place of one float. The tensors stay in "
    "floats, and converting them is timed.",
    "bf16": "In 16-bit floats, which keep 2 to 3 digits. It is not held to the limit on error.",
    "limited": "In the arithmetic that convkit picks under the limit on error.",
}
CHOICES = {
    totals.DEFAULT: "The strategy that the library picks by itself for each layer, in fp32 "
    "(32-bit floats). A program gets this unless it names another.",
    totals.LIMITED_DEFAULT: "The same, when --error-limit allows it a faster arithmetic.",
    totals.BEST: "Whichever of its strategies was fastest in this run. Picking them afterwards "
    "flatters it a little.",
    totals.LIMITED_BEST: "The same, in any arithmetic that the limit allows.",
}


def render(study: Study, known: set[Markup]) -> Markup:
    results = {result.strategy.partition(":")[0]: result for result in study.results}
    terms: list[tuple[str, str]] = [
        (tables.strategy_name(name), _meaning(study, name, results[name]))
        for name in style.in_order(results)
    ]
    variants = {r.strategy.partition(":")[2] for r in study.results}
    variants |= {r.arithmetic for r in study.results} - {FP32}
    terms += [(f"…:{name}", text) for name, text in VARIANTS.items() if name in variants]
    if not study.is_gemm:
        sums = {total.name for total in totals.totals(study.layers, bool(study.run.error_limit))}
        terms += [(name, text) for name, text in CHOICES.items() if name in sums]
    return definitions(terms, known)


def _meaning(study: Study, name: str, result: Result) -> str:
    if result.is_plugin:
        return "A kernel of your own, entered with --plugin."
    other = "A peer: another library." if result.is_peer else "A strategy in this build of convkit."
    return (PRODUCTS if study.is_gemm else CONVOLUTIONS).get(name, other)
