"""The options of a run."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from krein.errors import InputError


class Job(BaseModel):
    """Locations and settings only: Prefect stores a flow's parameters in clear text."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: str
    out: str
    metric: str = "euclidean"
    params: dict[str, Any] = {}
    # Keywords of `read_objects`, for the input and the test file.
    reading: dict[str, Any] = {}
    test: str | None = None
    holdout: float = Field(0.2, ge=0, le=0.9)
    mode: Literal["auto", "full", "landmark"] = "auto"
    # Where these two are None, a rerun keeps what the first run used.
    landmarks: int | None = Field(None, ge=2)
    seed: int | None = Field(None, ge=0, lt=2**32)
    components: int = Field(20, ge=1)
    prototypes: int | None = Field(None, ge=2)
    method: Literal["kmedoids", "random"] = "kmedoids"
    overwrite: bool = False


def make_job(**options: Any) -> Job:
    try:
        return Job(**options)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{first['loc'][0]} {first['input']!r}: {first['msg']}.") from None
