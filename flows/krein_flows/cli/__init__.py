"""The `krein` command. It imports what a command needs only when that command runs."""

import sys

import typer

from krein.errors import KreinError
from krein_flows.cli import files, jobs, models, stores
from krein_flows.cli.command import with_shared_options

app = typer.Typer(
    help="Learning from dissimilarities that need not be Euclidean.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _family in (jobs, models, stores, files):
    for _command in _family.COMMANDS:
        app.command()(with_shared_options(_command))


def main() -> None:
    try:
        app(prog_name="krein")
    except KreinError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
