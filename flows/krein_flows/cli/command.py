"""What all commands share: their surroundings, and how their results are printed."""

import inspect
import json
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, NamedTuple

from typer import Exit, Option

from krein_flows.cli.reading import reading_options


class Outcome(NamedTuple):
    """A command's result, for programs and for people."""

    facts: Any
    words: str
    exit_code: int = 0


def _surroundings(
    memory: Annotated[
        str | None, Option(help="Working memory of a process.  [default: 2GB]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="Address of a Dask scheduler to do the work.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """The options of every command."""


def with_shared_options(command: Callable[..., Outcome]) -> Callable[..., None]:
    """Add the options of every command, and spell out a parameter `reading` as options."""
    own = dict(inspect.signature(command).parameters)
    reading = inspect.signature(reading_options).parameters if own.pop("reading", None) else {}

    @wraps(command)
    def run(memory: str | None, scheduler: str | None, as_json: bool, **given: Any) -> None:
        from krein_flows.session import say, working

        if reading:
            given["reading"] = reading_options(**{name: given.pop(name) for name in reading})
        try:
            with working(memory, scheduler):
                outcome = command(**given)
        except KeyboardInterrupt:
            say("Interrupted. What is stored is kept: run the same command to resume.")
            raise Exit(130) from None
        text = json.dumps(outcome.facts) if as_json else outcome.words
        # Ids and labels may be in any script, whatever the locale.
        sys.stdout.buffer.write(f"{text}\n".encode() if text else b"")
        sys.stdout.flush()
        raise Exit(outcome.exit_code)

    shared = inspect.signature(_surroundings).parameters
    parameters = [*own.values(), *reading.values(), *shared.values()]
    by_keyword = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
