"""The matrix product, on NumPy arrays."""

import ctypes

from convkit._arrays import Array, address, checked, output
from convkit._library import InvalidError, check, library, options


def _as_rows(matrix: Array) -> tuple[Array, bool, int]:
    """The matrix as BLAS takes it: an array, whether it is transposed, and its leading dimension.
    Transposes and slices need no copy."""
    for view, transposed in ((matrix, False), (matrix.T, True)):
        pitch, step = view.strides
        if view.flags.aligned and step == 4 and pitch >= 4 * max(1, view.shape[1]):
            return view, transposed, pitch // 4
    return matrix.copy(), False, max(1, matrix.shape[1])


def gemm(
    a: Array,
    b: Array,
    *,
    alpha: float = 1,
    beta: float = 0,
    out: Array | None = None,
    threads: int = 0,
    isa: str | None = None,
    error_limit: float | None = None,
) -> Array:
    """Returns alpha * a @ b + beta * out, in `out` if it is given. With beta=0, out is not read.
    Plan explains the other arguments."""
    a, b = checked("a", a), checked("b", b)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise InvalidError(f"a {a.shape} and b {b.shape} must have the shapes (m, k) and (k, n)")
    if beta != 0 and out is None:
        raise InvalidError(f"beta ({beta}) scales out, which is missing")
    (m, k), n = a.shape, b.shape[1]
    c = output(out, (m, n), a=a, b=b)
    (a, trans_a, lda), (b, trans_b, ldb) = _as_rows(a), _as_rows(b)
    usual = type(threads) is int and (threads, isa, error_limit) == (0, None, None)
    chosen = None if usual else ctypes.byref(options(None, threads, isa, error_limit))
    status = library.cvk_sgemm_with(
        chosen, trans_a, trans_b, m, n, k,
        float(alpha), address(a), lda, address(b), ldb, float(beta), address(c), max(1, n),
    )  # fmt: skip
    check(status)
    return c
