"""Finds input files in folders and on S3, and makes each a plain local file."""

import glob
import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from krein.errors import InputError, StoreError
from krein.execution.memory import memory_budget
from krein.storage.location import Folder, Location, PathLike, location_of, split_location

_WILDCARD = re.compile(r"[*?[]")
_HIDDEN = (".", "_", "~")
_UNFINISHED = (".partial", ".part", ".tmp", ".temp", ".crdownload", ".filepart", ".swp", "~")
_MOST_EXPANSION = 200
_PIECE_BYTES = 2**20


def list_files(path: PathLike) -> list[str]:
    """The files in and below a folder or an s3:// prefix, or that a glob matches, sorted by name.

    Hidden and half-written files are left out. The path of one local file gives that file.
    """
    root, pattern = _split_glob(path)
    if isinstance(root, Folder) and not pattern:
        if root.root.is_file():
            return [str(root)]
        if not root.root.is_dir():
            raise InputError(f"Cannot read {path}. No such file or folder.")
    if isinstance(root, Folder):
        matches = glob.glob(pattern or "**", root_dir=root.root, recursive=True)  # noqa: PTH207
        names = [Path(name).as_posix() for name in matches if (root.root / name).is_file()]
    else:
        from fsspec.utils import glob_translate

        names = list(filter(re.compile(glob_translate(pattern or "**")).match, root.keys("")))
    return [f"{root}/{name}" for name in sorted(filter(_is_ready, names))]


def file_stamps(path: PathLike) -> dict[str, str]:
    """For each file of a collection, by its name within it, text that changes when it does."""
    names = [name_within(name, path) for name in list_files(path)]
    return dict(zip(names, collection_root(path).stamps(names), strict=True))


def collection_root(path: PathLike) -> Location:
    """The folder or prefix itself, or the fixed start of a glob."""
    return _split_glob(path)[0]


def is_collection(path: PathLike) -> bool:
    """Whether a path stands for any number of files."""
    root, pattern = _split_glob(path)
    if pattern or isinstance(root, Folder):
        return bool(pattern) or Path(str(root)).is_dir()
    return str(path).endswith("/") or next(root.keys(""), None) is not None


def name_within(path: PathLike, collection: PathLike) -> str:
    """A file's path below a folder or a prefix, or below the fixed start of a glob."""
    whole, root = str(location_of(path)), str(collection_root(collection)).rstrip("/")
    if whole == root:
        return split_location(path)[1]
    if not whole.startswith((f"{root}/", root + os.sep)):
        raise InputError(f"{path} is not in {collection}.")
    return Path(whole[len(root) + 1 :]).as_posix()


def _split_glob(path: PathLike) -> tuple[Location, str]:
    text = os.fspath(path)
    wildcard = _WILDCARD.search(text)
    if wildcard is None or Path(text).expanduser().exists():
        return location_of(path), ""
    start = text.replace(os.sep, "/").rfind("/", 0, wildcard.start()) + 1
    return location_of(text[:start]), text[start:]


def _is_ready(name: str) -> bool:
    parts = name.lower().split("/")
    return not any(part.startswith(_HIDDEN) or part.endswith(_UNFINISHED) for part in parts)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Whatever is wrong with the file becomes one message that names it."""
    try:
        yield
    except (InputError, StoreError, OSError, UnicodeError, MemoryError) as error:
        raise InputError(f"Cannot read {path}. {_explain(error)}") from error


def _explain(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return 'Its text is not UTF-8. Save it as UTF-8 ("CSV UTF-8" in a spreadsheet).'
    if isinstance(error, MemoryError):
        return "Its contents do not fit in memory."
    return f"{error.strerror or error}." if isinstance(error, OSError) else str(error)


@contextmanager
def local_file(path: PathLike) -> Iterator[Path]:
    """The file, or a temporary copy that is downloaded and unpacked, and named without ".gz"."""
    folder, name = split_location(path)
    with ExitStack() as stack:

        def temporary(name: str) -> Path:
            scratch = tempfile.TemporaryDirectory(prefix="krein-", ignore_cleanup_errors=True)
            return Path(stack.enter_context(scratch)) / name

        if isinstance(folder, Folder):
            file = folder.root / name
        elif (content := folder.read(name)) is None:
            raise InputError("No such file or prefix.")
        else:
            content.tofile(file := temporary(name))
            del content
        if file.suffix.lower() == ".gz":
            _gunzip(file, file := temporary(file.stem))
        if not file.stat().st_size:
            raise InputError("The file is empty.")
        yield file


def _gunzip(source: Path, target: Path) -> None:
    with source.open("rb") as packed, gzip.open(packed) as plain, target.open("wb") as copy:
        try:
            while piece := plain.read(_PIECE_BYTES):
                copy.write(piece)
                check_expansion(packed.tell(), copy.tell())
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"It is cut off, damaged or not gzipped ({error}).") from error


def check_expansion(packed: int, unpacked: int) -> None:
    """Refuse a small file that would fill the memory or the disk."""
    if unpacked > max(_MOST_EXPANSION * packed, _PIECE_BYTES) and unpacked > memory_budget() // 4:
        raise InputError(
            f"{packed:,} bytes of it unpack to {unpacked:,}: over {_MOST_EXPANSION} times as many, "
            "and over a quarter of the memory budget. If that is right, raise the budget "
            "(--memory), or save it uncompressed."
        )
