"""Plots. Each draws on a Matplotlib `ax`, or on a new figure, and returns the axes."""

from krein.plotting.curves import plot_curve
from krein.plotting.embeddings import plot_embedding, plot_fit, plot_spectrum

__all__ = ["plot_curve", "plot_embedding", "plot_fit", "plot_spectrum"]
