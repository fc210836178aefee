"""Reads job files, and says in users' terms what is wrong with a job."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from krein.errors import InputError
from krein.formats.paths import local_file, reading
from krein.storage.location import PathLike, split_location
from krein_flows.job import PATHS, Job, Serve


def read_job(path: PathLike, **changes: Any) -> Job:
    """The job in a TOML file, with any `changes`. Its relative paths start at its own folder."""
    with reading(path), local_file(path) as file:
        try:
            options = tomllib.loads(file.read_text("utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"It is not valid TOML: {error}.") from None
    options = _anchored(options, str(split_location(path)[0]))
    if isinstance(options.get("params"), dict) and "params" in changes:
        changes["params"] = options["params"] | changes["params"]
    return _checked(options | _anchored(changes, str(Path.cwd())), str(path), set(changes))


def make_job(**options: Any) -> Job:
    """From the options of a command."""
    return _checked(_anchored(options, str(Path.cwd())), "", set(options))


def _anchored(options: dict[str, Any], folder: str) -> dict[str, Any]:
    """With absolute paths, as a scheduled run starts in another folder."""
    anchored = dict(options)
    for key in PATHS:
        path = options.get(key)
        if isinstance(path, str) and path and "://" not in path:
            path = Path(path).expanduser()
            anchored[key] = str(path) if path.is_absolute() else f"{folder}/{path.as_posix()}"
    return anchored


def _checked(options: dict[str, Any], file: str, from_command: set[str]) -> Job:
    try:
        return Job(**options)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the better explanation.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    in_serve = first["loc"][0] == "serve" and len(first["loc"]) > 1
    key = str(first["loc"][in_serve])
    if first["type"] == "extra_forbidden":
        raise InputError(f"{file}: there is no key {key!r}. {_suggestion(key, in_serve)}")
    flag = f"--{key.replace('_', '-')}"
    if first["type"] == "missing":
        raise InputError(f"{file}: the key {key!r} is missing." if file else f"{flag} is missing.")
    subject = flag if key in from_command else f"{file}: {key}"
    if first["type"] != "value_error":  # a value that Krein's own checks refuse may be a secret
        subject += f" = {first['input']!r}"
    raise InputError(f"{subject}: {first['msg'].removeprefix('Value error, ').rstrip('.')}.")


def _suggestion(key: str, in_serve: bool) -> str:
    own, other = (Serve, Job) if in_serve else (Job, Serve)
    if key in other.model_fields:
        return f"It belongs {'above the first table' if in_serve else 'under [serve]'}."
    by_lower_case = {name.lower(): name for name in own.model_fields}
    if close := get_close_matches(key.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    measure = "" if in_serve else " A parameter of the measure belongs under [params]."
    return f"The keys are {', '.join(own.model_fields)}.{measure}"
