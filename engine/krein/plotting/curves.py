"""Error against training size or number of prototypes."""

from typing import Any

from krein.plotting.style import as_plain_text, axes_or_new

_TITLES = {"n_training": "Training objects", "n_prototypes": "Prototypes"}


def plot_curve(curve: Any, *, label: str | None = None, ax: Any = None) -> Any:
    """A result of `learning_curve` or `prototype_curve`, with bars of one standard error."""
    ax, name = axes_or_new(ax), label and as_plain_text(label)
    ax.errorbar(curve.index, curve["error"], curve["se"], marker="o", capsize=3, label=name)
    ax.set(xscale="log", xlabel=_TITLES.get(curve.index.name, ""), ylabel="Cross-validated error")
    if label:
        ax.legend(frameon=False)
    return ax
