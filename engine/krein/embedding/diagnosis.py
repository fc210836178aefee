"""How far a matrix is from Euclidean, from metric and from symmetric."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from krein.embedding.eigenfraction import Spectrum, estimated_spectrum, exact_spectrum
from krein.embedding.spectrum import fits_densely, precision_of
from krein.embedding.triangles import Triangle, broken_triangles
from krein.execution.memory import fits_in_memory
from krein.matrix.construct import against_themselves, hold, pairwise
from krein.matrix.display import html_table, text_table
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.survey import survey

_EXACT_UP_TO = 2000
_TRIANGLE_SAMPLE = 1500
_OBJECT_SAMPLE = 8000
_ENDS = 10
_SHOWN = 5
# In units of the values' own precision: more than a measure's sums can be off by.
_TRIANGLE_ROUNDING = 50


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """A figure is None where the matrix cannot support it. `estimated` names the inexact ones.

    All figures are of the `n_examined` objects: a random sample, if fewer than `n_objects`.
    """

    n_objects: int
    n_examined: int
    nef: float | None
    nef_error: float | None
    signature: tuple[int, int] | None
    largest_eigenvalues: list[float]
    most_negative_eigenvalues: list[float]
    # What must be added to every squared dissimilarity to make the matrix Euclidean.
    additive_constant: float | None
    non_metric_fraction: float
    non_metric_error: float
    worst_triangles: list[Triangle]
    # The largest |d(a, b) - d(b, a)| over the largest value, and its pair.
    asymmetry: float
    most_asymmetric_pair: tuple[str, str] | None
    # Objects at zero from an earlier one, and the first few with that one.
    n_duplicates: int
    duplicates: list[tuple[str, str]]
    estimated: list[str]

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return asdict(self)

    def in_words(self) -> dict[str, str]:
        def listed(values: list[float]) -> str:
            return ", ".join(f"{value:.4g}" for value in values[:_SHOWN])

        rows = {"Objects": f"{self.n_objects:,}"}
        if self.n_examined < self.n_objects:
            rows["Objects"] += f"; the figures below are of a sample of {self.n_examined:,}"
        rows["Negative eigen-fraction"] = (
            "undefined until the matrix is symmetrised"
            if self.nef is None
            else _with_error(self.nef, self.nef_error)
        )
        if self.signature is not None:
            rows["Signature"] = "{:,} positive and {:,} negative axes".format(*self.signature)
        rows["Largest eigenvalues"] = listed(self.largest_eigenvalues)
        rows["Most negative"] = listed(self.most_negative_eigenvalues)
        rows["Additive constant"] = listed(
            [self.additive_constant] if self.additive_constant else []
        )
        rows["Non-metric triples"] = _with_error(self.non_metric_fraction, self.non_metric_error)
        for worst in self.worst_triangles[:1]:
            rows["Worst found"] = (
                f"{worst.start!r} to {worst.end!r} is {worst.direct:.4g}, but {worst.detour:.4g} "
                f"through {worst.via!r}"
            )
        rows["Asymmetry"] = "none"
        if self.most_asymmetric_pair:
            pair = "{!r} and {!r}".format(*self.most_asymmetric_pair)
            rows["Asymmetry"] = f"up to {self.asymmetry:.3g} of the largest value, at {pair}"
        examples = "".join(f", such as {b!r} from {a!r}" for a, b in self.duplicates[:1])
        rows["At zero from another"] = f"{self.n_duplicates:,}{examples}"
        return {name: text for name, text in rows.items() if text}

    def __repr__(self) -> str:
        return text_table(self.in_words())

    def _repr_html_(self) -> str:
        return html_table("Diagnosis", self.in_words())


def diagnose(matrix: Any, *, random_state: int = 0) -> Diagnosis:
    """Examine a `Dissimilarity` or a square array: exactly up to 2,000 objects, else in passes.

    A matrix that would have to be computed, and does not fit in memory, is sampled.
    """
    rng = np.random.default_rng(random_state)
    whole, columns = against_themselves(pairwise(matrix, metric="precomputed"))
    examined = _affordable(whole, columns, rng)
    matrix, ids, precision = hold(examined), examined.ids, precision_of(examined)
    n = len(matrix)
    exact = n <= _EXACT_UP_TO and fits_densely(n)
    some = np.arange(n) if exact else _sample(n, _TRIANGLE_SAMPLE, rng)
    values = np.asarray(matrix[some, some])
    spectrum = None
    if matrix.symmetric:
        spectrum = exact_spectrum(values, precision) if exact else estimated_spectrum(matrix, rng)
    share, error, worst = broken_triangles(values, ids[some], _TRIANGLE_ROUNDING * precision)
    found = survey(matrix)
    repeats = np.flatnonzero(found.twins < np.arange(n))
    estimated = [] if len(some) == n else ["non_metric_fraction", "worst_triangles"]
    if spectrum is not None and not spectrum.complete:
        estimated += ["nef", "largest_eigenvalues", "most_negative_eigenvalues"]
        estimated += ["additive_constant"]
    first, second = ids[sorted(found.widest_pair)]
    return Diagnosis(
        n_objects=len(whole),
        n_examined=n,
        **_spectral_figures(spectrum),
        non_metric_fraction=share,
        non_metric_error=0.0 if len(some) == n else 3 * error,
        worst_triangles=worst,
        asymmetry=found.gap / found.largest if found.gap else 0.0,
        most_asymmetric_pair=(first, second) if found.gap else None,
        n_duplicates=len(repeats),
        duplicates=[(ids[found.twins[at]], ids[at]) for at in repeats[:_SHOWN]],
        estimated=estimated,
    )


def _affordable(
    whole: Dissimilarity, columns: np.ndarray, rng: np.random.Generator
) -> Dissimilarity:
    if len(columns) < len(whole) and not whole.source.rows.has_objects:
        return whole[columns, columns]
    if not whole.computed or (len(columns) == len(whole) and fits_in_memory(whole.nbytes)):
        return whole
    size = _OBJECT_SAMPLE
    while not fits_in_memory(size**2 * whole.dtype.itemsize):
        size = size * 9 // 10
    some = _sample(len(whole), size, rng)
    return whole[some, some]


def _sample(count: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(count, min(count, most), replace=False))


def _spectral_figures(spectrum: Spectrum | None) -> dict[str, Any]:
    if spectrum is None:
        unknown = dict.fromkeys(("nef", "nef_error", "signature", "additive_constant"))
        return {**unknown, "largest_eigenvalues": [], "most_negative_eigenvalues": []}
    positive, negative = spectrum.positive, spectrum.negative
    constant = -2 * float(negative[0]) if negative.size else None if spectrum.nef else 0.0
    return {
        "nef": spectrum.nef,
        "nef_error": spectrum.nef_error,
        "signature": (len(positive), len(negative)) if spectrum.complete else None,
        "largest_eigenvalues": positive[:_ENDS].tolist(),
        "most_negative_eigenvalues": negative[:_ENDS].tolist(),
        "additive_constant": constant,
    }


def _with_error(value: float, error: float | None) -> str:
    return f"{value:.3g} +/- {error:.1g} (estimated)" if error else f"{value:.4g}"
