"""The negative eigen-fraction and the ends of the spectrum: exact, or from a few passes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from krein.embedding.commonality import inner_products
from krein.embedding.lanczos import Lanczos
from krein.embedding.spectrum import dense_floor, precision_of
from krein.execution.memory import fits_in_memory
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.products import multiply
from krein.matrix.squares import Squares, root_mean_square, typical_value

_PROBES = 64
_LEAST_PASSES = 7
_MOST_PASSES = 16
_WANTED_ERROR = 0.008
# A Ritz value with this relative residual is an eigenvalue to about four digits.
_CONVERGED = 1e-2


@dataclass(frozen=True)
class Spectrum:
    """The eigenvalues that are known, each kind by falling magnitude, in the data's units."""

    nef: float
    nef_error: float
    positive: np.ndarray
    negative: np.ndarray
    complete: bool


def exact_spectrum(values: np.ndarray, precision: float) -> Spectrum:
    unit = root_mean_square(values)
    squared = Squares(unit)(values)
    found = np.linalg.eigvalsh(inner_products(squared))
    found = found[np.abs(found) > dense_floor(squared, found, precision)] * unit**2
    negative = found[found < 0]
    nef = float(np.abs(negative).sum() / np.abs(found).sum()) if found.size else 0.0
    return Spectrum(nef, 0.0, found[found > 0][::-1], negative, complete=True)


def estimated_spectrum(matrix: Dissimilarity, rng: np.random.Generator) -> Spectrum:
    """Block Lanczos quadrature of the negative part; the trace is exact.

    The error adds three standard errors over the probes to the spread of the last few passes'
    estimates, which stands for the quadrature's bias.
    """
    n, unit, probes = len(matrix), typical_value(matrix), _PROBES
    while probes > 16 and not (
        n > 2 * _MOST_PASSES * probes and fits_in_memory(8 * _MOST_PASSES * probes * n)
    ):
        probes //= 2
    lanczos = Lanczos(matrix, partial(multiply, matrix, Squares(unit)), probes, _MOST_PASSES, rng)
    estimates: list[float] = []
    while True:
        values, mix = lanczos.step("Estimating the spectrum")
        trace = float(lanczos.means.sum() / 2)
        real = np.abs(values) > lanczos.floor(values, precision_of(matrix))
        known = real & (lanczos.residuals(mix) < _CONVERGED * np.abs(values))
        # A converged eigenvalue counts once. The others count as often as the probes say.
        sampled = real & ~known & (values < 0)
        by_probe = (n - 1) * mix[:probes, sampled] ** 2 @ -values[sampled]
        mass = float(by_probe.mean() - values[known & (values < 0)].sum())
        total = max(trace + 2 * mass, np.finfo(float).tiny)
        estimates.append(mass / total)
        # Odd and even passes err to opposite sides, about a bias that falls as one over the passes.
        trend = np.convolve(estimates, [0.5, 0.5])[lanczos.passes // 2 : -1]
        nef = float(trend[-1])
        noise = by_probe.std(ddof=1) / np.sqrt(probes) * (1 - 2 * nef) / total
        error = float(3 * noise + np.ptp(estimates[-3:]) + 2 * np.ptp(trend))
        ends_known = known[0] or not real[0] or values[0] > 0
        enough = lanczos.passes >= _LEAST_PASSES and error <= _WANTED_ERROR and ends_known
        if enough or lanczos.size == lanczos.capacity:
            break
    negative = values[np.logical_and.accumulate(known & (values < 0))]
    positive = values[::-1][np.logical_and.accumulate((known & (values > 0))[::-1])]
    return Spectrum(nef, error, positive * unit**2, negative * unit**2, complete=False)
