"""Comparisons of representations and classifiers, and learning curves."""
