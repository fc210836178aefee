"""A float32 strip times a few columns. BLAS would spend half its time on repacking the strip."""

import numpy as np

from krein.measures.jit import kernel
from krein.measures.lanes import NARROW_BYTES, aligned_zeros, load_narrow, store

_WIDTH = NARROW_BYTES // 4
_ROWS = 4


def times(strip: np.ndarray, thin: np.ndarray) -> np.ndarray:
    if not _suits(strip, thin):
        return strip @ thin
    product = aligned_zeros((len(strip), _WIDTH), strip.dtype)
    _times(strip, _padded(thin), product)
    return product[:, : thin.shape[1]]


def transposed_times(strip: np.ndarray, thin: np.ndarray) -> np.ndarray:
    if not _suits(strip, thin):
        return (thin.T @ strip).T
    product = aligned_zeros((strip.shape[1], _WIDTH), strip.dtype)
    _transposed_times(strip, _padded(thin), product)
    return product[:, : thin.shape[1]]


def _suits(strip: np.ndarray, thin: np.ndarray) -> bool:
    whole = strip.flags.c_contiguous and not len(strip) % _ROWS
    return whole and strip.dtype == np.float32 and 1 < thin.shape[1] <= _WIDTH


def _padded(thin: np.ndarray) -> np.ndarray:
    padded = aligned_zeros((len(thin), _WIDTH), np.dtype(np.float32))
    padded[:, : thin.shape[1]] = thin
    return padded


@kernel
def _times(strip: np.ndarray, thin: np.ndarray, product: np.ndarray) -> None:
    for i in range(0, len(strip), _ROWS):
        p, q, r, s = strip[i], strip[i + 1], strip[i + 2], strip[i + 3]
        a = b = c = d = load_narrow(product, i)  # zeros
        for j in range(strip.shape[1]):
            x = load_narrow(thin, j)
            a, b, c, d = a + p[j] * x, b + q[j] * x, c + r[j] * x, d + s[j] * x
        for offset, total in enumerate((a, b, c, d)):
            store(product, i + offset, total)


@kernel
def _transposed_times(strip: np.ndarray, thin: np.ndarray, product: np.ndarray) -> None:
    for i in range(0, len(strip), _ROWS):
        p, q, r, s = strip[i], strip[i + 1], strip[i + 2], strip[i + 3]
        a, b = load_narrow(thin, i), load_narrow(thin, i + 1)
        c, d = load_narrow(thin, i + 2), load_narrow(thin, i + 3)
        for j in range(strip.shape[1]):
            store(product, j, load_narrow(product, j) + p[j] * a + q[j] * b + r[j] * c + s[j] * d)
