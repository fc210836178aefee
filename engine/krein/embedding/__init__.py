"""Pseudo-Euclidean embedding and its solvers."""
