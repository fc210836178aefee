"""The options of a job, which are the same in a job file, on the command line and in Python."""

from math import inf
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    StrictBool,
    model_validator,
)

from krein.errors import InputError
from krein.execution.memory import parse_memory

PATHS = ("input", "out", "test", "labels", "test_labels")


def _without_secrets(address: str) -> str:
    url = urlsplit(address if "://" in address else "")
    if "@" in url.netloc or url.query:
        raise InputError("It must hold no credentials. Set them in the environment")
    return address


def _memory(size: str | int) -> str | int:
    parse_memory(size)
    return size


def _without_infinity(params: dict[str, Any]) -> dict[str, Any]:
    """A job reaches Prefect as JSON, which has none. Measures take the text as well."""
    return {
        name: "inf" if isinstance(value, float) and value == inf else value
        for name, value in params.items()
    }


Address = Annotated[str, Field(min_length=1), AfterValidator(_without_secrets)]
Column = str | StrictBool | NonNegativeInt | None
Finite = Annotated[float, Field(allow_inf_nan=False)]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Reading(_Options):
    """Keywords of `read_objects` and `read_matrix`."""

    labels: Address | None = None
    label_column: Column = None
    label_pattern: str | None = None
    id_column: Column = None
    labels_id_column: Column = None
    data_column: Column = None
    values: str | None = None
    format: str | None = None
    header: bool | None = None
    decimal: str | None = None


class Serve(_Options):
    """When `krein serve` looks for new files, and what it does with them."""

    cron: str | None = None
    interval: Annotated[Finite, Field(ge=1)] | None = None
    timezone: str = "UTC"
    name: str | None = None
    min_new_labels: int = Field(default=40, ge=2)
    max_landmarks: int | None = Field(default=None, ge=4)

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.cron is not None and self.interval is not None:
            raise InputError("Give either cron or interval, not both")
        return self


class Job(Reading):
    """Locations and settings only: Prefect stores a flow's parameters in clear text."""

    input: Address
    out: Address
    metric: str | None = None
    params: Annotated[dict[str, Any], AfterValidator(_without_infinity)] = {}
    symmetrize: Literal["mean", "min", "max"] | None = None
    mode: Literal["auto", "full", "landmark"] = "auto"
    # Where these two are None, a rerun keeps what the first run used.
    landmarks: int | None = Field(default=None, ge=4)
    seed: int | None = Field(default=None, ge=0, lt=2**32)
    components: PositiveInt | tuple[NonNegativeInt, NonNegativeInt] = 20
    space: Literal["pseudo", "associated", "positive", "negative", "corrected"] = "pseudo"
    prototypes: int | None = Field(default=None, ge=2)
    method: Literal["kmedoids", "random", "kcenters", "modeseek", "forward"] = "kmedoids"
    per_class: bool = False
    task: Literal["auto", "classification", "regression"] = "auto"
    test: Address | None = None
    test_labels: Address | None = None
    holdout: float = Field(default=0.2, ge=0, le=0.9)
    loss: Literal["squared", "logistic", "hinge"] = "squared"
    regularizer: Literal["auto", "flip", "clip", "dissimilarity", "sparse", "indefinite"] = "auto"
    C: Annotated[Finite, Field(gt=0)] | Literal["auto"] = "auto"
    beta: Annotated[Finite, Field(ge=0)] | Literal["auto"] = "auto"
    class_weight: Literal["balanced"] | None = None
    overwrite: bool = False
    memory: Annotated[str | int, AfterValidator(_memory)] | None = None
    scheduler: Address | None = None
    serve: Serve = Serve()

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(Reading.model_fields), exclude_none=True)
