"""Commands that fit or apply one estimator."""

from typing import Annotated, Any

from typer import Argument, Option

from krein_flows.cli.groups import Given, given
from krein_flows.cli.options import (
    Input,
    Landmarks,
    Matrix,
    Overwrite,
    Seed,
    Space,
    Table,
    parse_components,
)
from krein_flows.commands import Outcome


def _picture(help: str) -> Any:
    return Option(metavar="PICTURE", help=help)


def embed(
    matrix: Matrix,
    measuring: Given,
    reading: Given,
    out: Annotated[
        str | None,
        Option(metavar="FILE", help="Coordinates: .csv, .parquet, or .txt for scikit-bio."),
    ] = None,
    components: Annotated[
        str, Option(metavar="K|P,Q|all", help="So many axes; or positive and negative ones.")
    ] = "10",
    space: Space = None,
    solver: Annotated[str, Option(metavar="NAME", help="exact, randomized or nystrom.")] = "auto",
    landmarks: Landmarks = None,
    tol: Annotated[float | None, Option(metavar="NUMBER", help="The error to reach.")] = None,
    center: Annotated[str | None, Option(metavar="ID", help="The object at the origin.")] = None,
    plot: Annotated[str | None, _picture("The objects, by label: .png, .svg or .pdf.")] = None,
    plot_spectrum: Annotated[str | None, _picture("The signed eigenvalues.")] = None,
    plot_fit: Annotated[str | None, _picture("Given against embedded dissimilarities.")] = None,
    model: Annotated[str | None, Option(metavar="STORE", help="Save the fit here.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> Outcome:
    """Coordinates in pseudo-Euclidean space, with their negative axes and their error.

    \b
    krein embed crop.zarr --components 20 --out crop.parquet
    krein embed distances.tsv --labels metadata.tsv --label-column site --plot sites.png
    """
    from krein_flows.commands.embed import EmbeddingOutputs
    from krein_flows.inputs import open_input

    plots = given({"embedding": plot, "spectrum": plot_spectrum, "fit": plot_fit})
    outputs = EmbeddingOutputs(out, model, plots, overwrite)
    return outputs.deliver(
        *open_input(matrix, reading, **measuring),
        n_components=None if components == "all" else parse_components(components),
        solver="nystrom" if landmarks and solver == "auto" else solver,
        random_state=seed,
        **given({"space": space, "n_landmarks": landmarks, "tol": tol, "center": center}),
    )


def prototypes(
    matrix: Matrix,
    measuring: Given,
    selecting: Given,
    reading: Given,
    out: Table = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> Outcome:
    """Pick objects that stand for the rest.

    krein prototypes crop.zarr --prototypes 50 --method kmedoids
    """
    from krein_flows.commands.prototypes import prototype_table
    from krein_flows.commands.tables import TableOutput
    from krein_flows.inputs import open_input

    output = TableOutput(out, overwrite)
    table = prototype_table(*open_input(matrix, reading, **measuring), seed, **selecting)
    return output.deliver(table, "prototypes")


def train(
    matrix: Matrix,
    measuring: Given,
    learning: Given,
    selecting: Given,
    reading: Given,
    out: Annotated[
        str, Option(metavar="STORE", help="The model. One there becomes a past version.")
    ],
    seed: Seed = 0,
) -> Outcome:
    """Tune, test and save a dipole classifier or regressor.

    \b
    krein train crop.zarr --labels labels.csv --out model.zarr
    krein train houses.csv --metric cityblock --task regression --out model.zarr
    """
    from krein_flows.commands.train import train_model
    from krein_flows.job_file import make_job

    options = measuring | learning | selecting | reading
    return train_model(make_job(input=matrix, out=out, seed=seed, **options))


def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A model.zarr.")],
    input: Input,
    reading: Given,
    out: Table = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Give them in place of the scores.")
    ] = False,
    version: Annotated[
        int | None, Option(min=1, metavar="NUMBER", help="Of the model.  [default: the latest]")
    ] = None,
    overwrite: Overwrite = False,
) -> Outcome:
    """Apply a saved model: id, prediction, then scores.

    krein predict crop/model.zarr Crop_TEST.tsv --out predictions.csv
    """
    from krein_flows.commands.predict import predict_file
    from krein_flows.commands.tables import TableOutput

    output = TableOutput(out, overwrite, header=b"id,prediction")
    return predict_file(model, input, reading, output, version, probabilities)


COMMANDS = (predict, train, embed, prototypes)
