"""Commands that make and keep matrix stores."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from krein_flows.cli.command import Outcome
from krein_flows.cli.options import Landmarks, Overwrite, Params, parse_params
from krein_flows.cli.reading import Input, Reading


def matrix(
    input: Input,
    reading: Reading,
    out: Annotated[str, Option(help="The store: a folder or s3:// URL.")],
    metric: Annotated[str | None, Option(help="[default: the store's, or euclidean]")] = None,
    param: Params = None,
    landmarks: Landmarks = None,
    append: Annotated[bool, Option("--append", help="Take objects without ids as new.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print pairs, bytes and time.")] = False,
    seed: Annotated[int, Option(min=0, help="For drawing landmarks.")] = 0,
    overwrite: Overwrite = False,
) -> Outcome:
    """Compute a matrix into a store, resume it, or append the objects that it lacks.

    krein matrix Crop_TRAIN.tsv --metric dtw --param window=5 --out crop.zarr
    """
    from krein_flows.matrix_command import MatrixRequest

    request = MatrixRequest(
        input, out, metric, parse_params(param), reading, landmarks, seed, append, overwrite
    )
    return Outcome(*(request.estimate() if dry_run else request.carry_out()))


def verify(
    store: Annotated[str, Argument(metavar="STORE", help="A matrix store: a folder or s3:// URL.")],
    repair: Annotated[bool, Option("--repair", help="Recompute the bad tiles.")] = False,
    prune: Annotated[bool, Option("--prune", help="If whole, delete superseded panels.")] = False,
    prune_unfinished: Annotated[
        bool, Option("--prune-unfinished", help="Also uncommitted work. Stop all writers first.")
    ] = False,
) -> Outcome:
    """Check every tile of a store. Exits with 1 if damage remains.

    krein verify crop.zarr --repair
    """
    from krein.storage.upkeep import prune_store, verify_store

    found = verify_store(store, repair=repair)
    pruning = found.ok and (prune or prune_unfinished)
    pruned = prune_store(store, unfinished=prune_unfinished) if pruning else []
    facts = {**asdict(found), "pruned": pruned}
    lines = [
        f"{state} {key}" for state in ("repaired", "damaged", "pruned") for key in facts[state]
    ]
    lines.append(f"{found.n_tiles:,} tiles checked; {len(found.damaged):,} files damaged.")
    if not found.ok:
        lines.append(
            "The store cannot recompute them by itself. Run `krein matrix` on all its objects."
            if repair
            else "Recompute them with --repair."
        )
    return Outcome(facts, "\n".join(lines), int(not found.ok))


COMMANDS = (matrix, verify)
