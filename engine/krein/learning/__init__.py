"""Learners that need nothing but dissimilarities."""
