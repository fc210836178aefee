"""The Nystrom solver: all objects from their dissimilarities to a few landmarks."""

import numpy as np

from krein.embedding.spectrum import Axes, Wanted, dense_eigenpairs
from krein.matrix.dissimilarity import Dissimilarity
from krein.matrix.squares import GRAM_PRECISION, Squares, column_moments, multiply


def nystrom_axes(
    columns: Dissimilarity,
    landmarks: np.ndarray,
    squares: Squares,
    wanted: Wanted,
    precision: float,
) -> Axes:
    """`columns` is all objects against the landmarks, which are its rows `landmarks`."""
    n, m = columns.shape
    among = squares(np.asarray(columns[landmarks]))
    # On indefinite data the smallest eigenvalues of the landmark block fall near zero by chance,
    # and dividing by them wrecks the result however many landmarks there are.
    rank = Wanted(None if m == n else max(m // 2, wanted.total or 1))
    values, vectors, floor = dense_eigenpairs(among, rank, max(precision, GRAM_PRECISION))
    to_features = vectors / (-2 * np.sqrt(np.abs(values)))
    moments = column_moments(columns, squares, among.mean(axis=0), np.empty((n, 0)), "Embedding")
    # B is about F sign F'. With F'F = R'R, it has the eigenvalues of R sign R'.
    spread, turn = np.linalg.eigh(to_features.T @ moments.gram @ to_features)
    root = (turn * np.sqrt(spread.clip(0))).T
    signed_root = root * np.sign(values)
    eigenvalues, mix = np.linalg.eigh(signed_root @ root.T)
    chosen = wanted.choose(eigenvalues, floor)
    eigenvalues = eigenvalues[chosen]
    scale = np.sign(eigenvalues) / np.sqrt(np.abs(eigenvalues))
    weights = to_features @ (signed_root.T @ mix[:, chosen] * scale)
    coordinates = multiply(columns, squares, weights, "Placing objects") - moments.means @ weights
    return Axes(eigenvalues, coordinates, moments.means, weights)
