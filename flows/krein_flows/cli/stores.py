"""Commands that make, keep and export matrix stores."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from krein_flows.cli.groups import Given
from krein_flows.cli.options import Input, Landmarks, Overwrite, Restart, Seed
from krein_flows.commands import Outcome


def matrix(
    input: Input,
    measuring: Given,
    reading: Given,
    out: Annotated[str, Option(metavar="STORE", help="A folder or an s3:// URL.")],
    landmarks: Landmarks = None,
    append: Annotated[bool, Option("--append", help="Take objects without ids as new.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print pairs, bytes and time.")] = False,
    seed: Seed = 0,
    overwrite: Restart = False,
) -> Outcome:
    """Compute a matrix into a store, resume it, or append the objects that it lacks.

    krein matrix Crop_TRAIN.tsv --metric dtw --param window=5 --out crop.zarr
    """
    from krein_flows.commands.matrix import MatrixRequest

    request = MatrixRequest(input, out, reading, landmarks, seed, append, overwrite, **measuring)
    return request.estimate() if dry_run else request.carry_out()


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
    from krein.storage.pruning import prune_store
    from krein.storage.upkeep import verify_store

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


def export(
    matrix: Annotated[str, Argument(metavar="MATRIX", help="A store or a matrix file.")],
    reading: Given,
    out: Annotated[str, Option(help="A .tsv, .csv, .phy, .npy or .zarr name.")],
    to: Annotated[
        str | None, Option(help="tsv, csv, phylip, npy or zarr.  [default: by the name]")
    ] = None,
    new_rows: Annotated[
        bool, Option("--new-rows", help="The rows are other objects than the columns.")
    ] = False,
    overwrite: Overwrite = False,
) -> Outcome:
    """Write a whole matrix in a format that other tools read.

    krein export crop.zarr --out crop.tsv
    """
    from krein.formats.matrices import open_matrix
    from krein.formats.matrix_export import export_matrix

    opened = open_matrix(matrix, new_rows=new_rows, **reading)
    export_matrix(opened, out, format=to, overwrite=overwrite)
    words = "{} holds {:,} x {:,}.".format(out, *opened.shape)
    return Outcome({"out": out, "shape": opened.shape}, words)


COMMANDS = (matrix, verify, export)
