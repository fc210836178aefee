"""Commands that answer a question about a matrix."""

from typing import Annotated

from typer import Option

from krein_flows.cli.groups import Given
from krein_flows.cli.options import Matrix, Overwrite, Seed, Table
from krein_flows.commands import Outcome


def diagnose(matrix: Matrix, measuring: Given, reading: Given, seed: Seed = 0) -> Outcome:
    """How far a matrix is from Euclidean, from metric and from symmetric.

    \b
    krein diagnose distances.tsv
    krein diagnose proteins.fasta --metric levenshtein --json
    """
    from krein.embedding.diagnosis import diagnose
    from krein_flows.inputs import open_input

    found = diagnose(open_input(matrix, reading, **measuring)[1], random_state=seed)
    return Outcome(found.to_dict(), repr(found))


def neighbors(
    matrix: Matrix,
    measuring: Given,
    reading: Given,
    k: Annotated[int, Option("--k", "-k", min=1, metavar="COUNT", help="Neighbours of each.")] = 5,
    id: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Of this object only. May be repeated.")
    ] = None,
    queries: Annotated[
        str | None, Option(metavar="FILE", help="Of these new objects instead.")
    ] = None,
    out: Table = None,
    overwrite: Overwrite = False,
) -> Outcome:
    """The exact nearest neighbours: id, rank, neighbor, dissimilarity, label.

    \b
    krein neighbors crop.zarr --id 17 -k 3
    krein neighbors crop.zarr --queries Crop_TEST.tsv --out neighbors.csv
    """
    from krein_flows.commands.neighbors import neighbor_table
    from krein_flows.commands.tables import TableOutput
    from krein_flows.inputs import open_input

    output = TableOutput(out, overwrite)
    table = neighbor_table(*open_input(matrix, reading, **measuring), k, id or [], queries, reading)
    return output.deliver(table, "neighbours")


def compare(
    matrix: Matrix,
    measuring: Given,
    reading: Given,
    folds: Annotated[int, Option(min=2, metavar="COUNT", help="Of the cross-validation.")] = 5,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Of --labels: each group stays in one fold.")
    ] = None,
    transductive: Annotated[
        bool, Option("--transductive", help="Embed the test objects too, without their labels.")
    ] = False,
    max_objects: Annotated[int, Option(metavar="COUNT", help="Of more, a sample is taken.")] = 600,
    out: Annotated[str | None, Option(metavar="FILE", help="Also write the table as CSV.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> Outcome:
    """Is the non-Euclidean part informative? Every space against five classifiers.

    \b
    krein compare catcortex.mat
    krein compare distances.tsv --labels metadata.tsv --label-column site --groups subject
    """
    from krein_flows.commands.compare import compare_spaces, read_groups
    from krein_flows.commands.tables import TableOutput
    from krein_flows.inputs import open_input

    output = TableOutput(out, overwrite)
    file, opened = open_input(matrix, reading, **measuring)
    options = {"cv": folds, "groups": read_groups(file, groups, reading), "random_state": seed}
    options |= {"transductive": transductive, "max_objects": max_objects}
    return compare_spaces(file, opened, output, **options)


COMMANDS = (diagnose, neighbors, compare)
