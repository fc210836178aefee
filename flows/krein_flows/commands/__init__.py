"""What the commands do, apart from parsing their options."""

from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """A command's result, for programs and for people. Bytes are printed as they are."""

    facts: Any
    words: str | bytes
    exit_code: int = 0
