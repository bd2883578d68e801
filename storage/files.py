"""Whole files on any fsspec URL."""

import errno
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from hbow.storage.errors import StoreError

Filesystem = Any  # fsspec carries no types

# A request is then tried for about a minute, which outlasts the restart of an S3 server.
S3_OPTIONS = {"config_kwargs": {"retries": {"max_attempts": 10, "mode": "standard"}}}


def is_url(location: str) -> bool:
    return "://" in location and not location.startswith("file://")


def absolute(location: str) -> str:
    """The same place from any working folder."""
    return location.rstrip("/") if is_url(location) else locate(location)[1]


def locate(location: str) -> tuple[Filesystem, str]:
    if not is_url(location):  # a plain path may hold "::" or "*", which mean something to fsspec
        return LocalFileSystem(), Path(_local_path(location)).as_posix()
    patient = location.startswith("s3://") and "AWS_MAX_ATTEMPTS" not in os.environ
    options = S3_OPTIONS if patient else {}
    # A cached listing would hide what other machines have written since.
    try:
        filesystem, path = fsspec.url_to_fs(location, use_listings_cache=False, **options)
    except (ValueError, ImportError) as error:
        raise StoreError(f"Cannot open {location.split('://')[0]}:// URLs: {error}.") from None
    return filesystem, path


def _local_path(location: str) -> str:
    return os.path.abspath(os.path.expanduser(location.removeprefix("file://")))


def read(location: str) -> bytes:
    if not is_url(location):  # fsspec's way costs more than reading a small picture
        return Path(_local_path(location)).read_bytes()
    filesystem, path = locate(location)
    return bytes(filesystem.cat_file(path))


def write(location: str, content: bytes) -> None:
    with writing(location) as file:
        file.write(content)


@contextmanager
def writing(location: str) -> Iterator[IO[bytes]]:
    """A reader sees the old file or the new one, never a part. Links and rights are kept."""
    filesystem, path = locate(location)
    if not isinstance(filesystem, LocalFileSystem):
        content = io.BytesIO()
        yield content
        filesystem.pipe_file(path, content.getvalue())
        return
    with naming(path):
        if is_stream(path):
            with open(path, "ab") as stream:
                yield stream
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".hbow-", target.parent) as folder:
            with (partial := Path(folder, "file")).open("wb") as file:
                yield file
            _replace(target, partial)


def _replace(target: Path, new: Path) -> None:
    if target.exists():
        if (old := target.stat()).st_nlink > 1:  # its other names must see the new content
            shutil.copyfile(new, target)
            return
        with suppress(PermissionError):
            os.chown(new, old.st_uid, old.st_gid)
        shutil.copymode(target, new)
    new.replace(target)


def is_stream(path: str) -> bool:
    """A pipe, a device, or an open file of this process."""
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))


@contextmanager
def naming(path: str) -> Iterator[None]:
    """A full disk's error names no file, or a temporary one; give it this path."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror, path) from None
        raise
