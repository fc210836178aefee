"""Substitution matrices and gap costs, as whole numbers so that alignment scores are exact."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from krein.errors import InputError
from krein.measures.objects import Ragged

UNKNOWN = 255
# Published matrices have at most a few decimals, which the library holds in float32.
_SCALES = (1, 2, 4, 10, 100, 1000, 10_000, 100_000)
_FLOAT32_ROUNDING = 1e-7
_LARGEST, _FINEST = 1e9, 2.0**36


@dataclass(frozen=True, eq=False)
class Scoring:
    """Scores and gap costs, all multiplied by `scale`. `codes` maps a byte to its row."""

    alphabet: str
    codes: bytes
    scores: np.ndarray
    gap_open: int
    gap_extend: int
    scale: float

    @classmethod
    def of(cls, matrix: Any, alphabet: Any, gap_open: Any, gap_extend: Any) -> Scoring:
        numbers = type(gap_open) in (int, float) and type(gap_extend) in (int, float)
        if not (numbers and 0 <= gap_extend <= gap_open <= _LARGEST):
            raise InputError(
                "Gap costs must be numbers with 0 <= gap_extend <= gap_open, but gap_open is "
                f"{gap_open!r} and gap_extend is {gap_extend!r}."
            )
        read = _named_matrix if isinstance(matrix, str) else _own_matrix
        scores, alphabet = read(matrix, alphabet)
        scale = _whole_scale(np.append(scores, [gap_open, gap_extend]))
        whole = np.rint(scores * scale).astype(np.int64)
        gaps = round(gap_open * scale), round(gap_extend * scale)
        return cls(alphabet, _codes(alphabet), whole, *gaps, scale)

    def translate(self, text: str) -> bytes:
        """One code for each character, `UNKNOWN` where the matrix lacks it."""
        return text.encode("ascii", "replace").translate(self.codes)

    def encode(self, sequences: np.ndarray) -> Ragged:
        letters = np.frombuffer(bytearray(self.translate("".join(sequences))), np.uint8)
        return Ragged.from_lengths(letters, [len(sequence) for sequence in sequences])

    def own_scores(self, sequences: Ragged) -> np.ndarray:
        """The score of each sequence against itself, letter for letter."""
        return np.add.reduceat(self.scores.diagonal()[sequences.values], sequences.offsets[:-1])


def _named_matrix(name: str, alphabet: Any) -> tuple[np.ndarray, str]:
    from scoring_matrices import ScoringMatrix

    if alphabet is not None:
        raise InputError(f"alphabet goes with a matrix of your own; {name!r} brings its letters.")
    try:
        matrix = ScoringMatrix.from_name(name.upper())
    except ValueError:
        known = getattr(ScoringMatrix, "BUILTIN_MATRICES", ())
        close = "".join(f"Did you mean {m!r}? " for m in get_close_matches(name.upper(), known, 1))
        raise InputError(
            f"Unknown substitution matrix {name!r}. {close}Common ones are 'BLOSUM62' and "
            "'PAM250' for proteins, and 'EDNAFULL' for DNA and RNA."
        ) from None
    return np.array([matrix[row] for row in range(len(matrix))], float), matrix.alphabet


def _own_matrix(matrix: Any, alphabet: Any) -> tuple[np.ndarray, str]:
    letters = isinstance(alphabet, str) and alphabet.isascii() and "?" not in alphabet
    if not (letters and 0 < len(alphabet) == len(set(alphabet))):
        raise InputError(
            "A matrix of your own needs an alphabet: distinct ASCII letters other than '?', in "
            f"the order of its rows, such as 'ACGT'. Got {alphabet!r}."
        )
    try:
        scores = np.array(matrix, float)
    except TypeError, ValueError:
        scores = np.empty(0)
    size = len(alphabet)
    if scores.shape != (size, size) or not (np.abs(scores) <= _LARGEST).all():
        raise InputError(
            f"matrix must be a name, or {size} rows of {size} scores for the alphabet "
            f"{alphabet!r}, each at most {_LARGEST:g} in size."
        )
    for a, b in np.argwhere(scores != scores.T):
        raise InputError(
            f"matrix must be symmetric, but {alphabet[a]!r} against {alphabet[b]!r} scores "
            f"{scores[a, b]:g} and the reverse {scores[b, a]:g}."
        )
    return scores, alphabet


def _whole_scale(numbers: np.ndarray) -> float:
    """A small factor that makes all numbers whole, or else one at which rounding is harmless."""
    for scale in _SCALES:
        scaled = numbers * scale
        if np.allclose(scaled, np.rint(scaled), rtol=_FLOAT32_ROUNDING, atol=0):
            return scale
    return float(_FINEST / np.abs(numbers).max())


def _codes(alphabet: str) -> bytes:
    """Case is ignored, except for letters that the alphabet has in both."""
    codes = bytearray([UNKNOWN]) * 256
    for letters in (alphabet.swapcase(), alphabet):
        for code, letter in enumerate(letters):
            codes[ord(letter)] = code
    return bytes(codes)
