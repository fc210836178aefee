"""Which Krein this is."""

from functools import cache

__version__ = "0.1.0"


@cache
def build() -> str:
    """Two checkouts can share a version number, so the source is part of it."""
    import hashlib
    from pathlib import Path

    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_text("utf-8").encode())
    return f"Krein {__version__} (source {digest.hexdigest()[:8]})"
