"""Writes a result under a temporary name, so that it appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from krein.errors import InputError, StoreError, quote
from krein.formats.chunked import is_zarr_array
from krein.formats.options import spell
from krein.storage.location import Folder, Location, PathLike, location_of, split_location


def output_format(path: PathLike, chosen: str | None, by_suffix: dict[str, str]) -> str:
    name = chosen or by_suffix.get(Path(path).suffix.lower())
    if name is None or name not in by_suffix.values():
        raise InputError(
            f"The name must end in one of {', '.join(by_suffix)}, or the format (--to) be one of "
            f"{quote(list(dict.fromkeys(by_suffix.values())), 10)}."
        )
    return name


@contextmanager
def staged(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """A local path at which to make a file or a folder, which then moves to `path`."""
    folder, name = split_location(path)
    check_target(path, overwrite)
    try:
        beside = folder.root if isinstance(folder, Folder) else None
        if beside is not None:
            beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".krein-", beside) as scratch:
            yield (made := Path(scratch) / "new")
            check_target(path, overwrite)
            if beside is None:
                _upload(made, folder, name)
            else:
                _move(made, beside / name)
    except OSError as error:
        raise StoreError(f"Could not write {path}: {error.strerror or error}.") from error


def check_target(path: PathLike, overwrite: bool) -> None:
    target = location_of(path)
    if isinstance(target, Folder):
        is_folder, is_file = target.root.is_dir(), target.root.is_file()
    else:
        folder, name = split_location(path)
        is_folder = next(target.keys(""), None) is not None
        is_file = not overwrite and folder.read(name) is not None
    if is_folder and not is_zarr_array(target):
        raise InputError(f"{path} is a folder, and no plain Zarr array. It is never replaced.")
    if (is_folder or is_file) and not overwrite:
        raise InputError(f"{path} exists. Replace it with {spell('overwrite', True)}.")


def _move(made: Path, target: Path) -> None:
    if made.is_file():
        with made.open("rb+") as file:
            os.fsync(file.fileno())
    # A rename replaces only a file by a file.
    if target.exists() and (made.is_dir() or target.is_dir()):
        target.rename(made.with_name("old"))
    made.replace(target)


def _upload(made: Path, folder: Location, name: str) -> None:
    if made.is_file():
        folder.write(name, made.read_bytes())
        return
    if next(folder.keys(name), None) is not None:
        folder.delete(name)
    # Zarr sees an array only once its metadata is there.
    for key in sorted(Folder(made).keys(""), key=lambda key: key == "zarr.json"):
        folder.write(f"{name}/{key}", (made / key).read_bytes())
