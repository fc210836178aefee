"""What all commands share: their surroundings, and how their results are printed."""

import inspect
import json
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Exit, Option

from krein_flows.cli.groups import GROUPS, given
from krein_flows.commands import Outcome


def _shared(
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="Working memory of a process.  [default: 2GB]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to do the work.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """The options of every command."""


def with_shared_options(command: Callable[..., Outcome]) -> Callable[..., None]:
    """Add the options of every command, and spell out each parameter that names a group.

    A command with a parameter `resources` gets --memory and --scheduler to apply by itself.
    """
    own = dict(inspect.signature(command).parameters)
    applies_resources = own.pop("resources", None) is not None
    groups = {
        name: inspect.signature(group).parameters
        for name, group in GROUPS.items()
        if own.pop(name, None)
    }

    @wraps(command)
    def run(memory: str | None, scheduler: str | None, as_json: bool, **options: Any) -> None:
        from krein_flows.resources import resources
        from krein_flows.terminal import say, showing_work

        for name, members in groups.items():
            options[name] = GROUPS[name](**{member: options.pop(member) for member in members})
        if applies_resources:
            options["resources"] = given({"memory": memory, "scheduler": scheduler})
            memory = scheduler = None
        try:
            with showing_work(), resources(memory, scheduler):
                outcome = command(**options)
        except KeyboardInterrupt:
            say("Interrupted. What is stored is kept: run the same command to resume.")
            raise Exit(130) from None
        _print(outcome, as_json)
        raise Exit(outcome.exit_code)

    grouped = [member for members in groups.values() for member in members.values()]
    parameters = [*own.values(), *grouped, *inspect.signature(_shared).parameters.values()]
    by_keyword = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _print(outcome: Outcome, as_json: bool) -> None:
    shown = json.dumps(outcome.facts, default=_as_list) if as_json else outcome.words
    # Ids and labels may be in any script, whatever the locale.
    sys.stdout.buffer.write(shown if isinstance(shown, bytes) else f"{shown}\n".encode())
    sys.stdout.flush()


def _as_list(array: Any) -> Any:
    return array.tolist()
