"""Finding the files under a folder or URL, and naming each by its content."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from PIL import Image

from hbow.storage import files
from hbow.tasks.data import images
from hbow.tasks.data.layouts import Skipped, is_litter
from hbow.tasks.errors import InputError, UnreadableImageError

SMALL_FILE_BYTES = 2**19


class ChangedError(UnreadableImageError):
    """The file is not what the scan saw, so nothing may be stored under its key."""


class File(NamedTuple):
    url: str
    size: int
    key: str = ""  # names the content; empty until it is known

    def content(self) -> bytes:
        if self.size > images.MAX_FILE_BYTES:
            raise UnreadableImageError(f"larger than {images.MAX_FILE_BYTES // 10**9} GB")
        try:
            content = files.read(self.url)
        except FileNotFoundError:
            raise ChangedError("no such file") from None
        except OSError as error:
            if files.is_url(self.url) and not isinstance(error, PermissionError):
                raise  # the server is at fault, not the file
            raise ChangedError(f"cannot be read: {error.strerror or error}") from None
        if self.key and self.key not in (_hash_key(content), _md5_key(content, self.key)):
            filesystem, path = files.locate(self.url)
            if self.key != _etag_key(filesystem.info(path)):
                raise ChangedError("changed while the run was reading it")
        return content

    def image(self, side: int) -> Image.Image:
        return images.decode(self.content(), side)


def walk(
    folder: str, without: Sequence[str] = ()
) -> Iterator[tuple[str, File] | tuple[str, Skipped]]:
    """Each relative path with its file or why it has none. `without` is left out."""
    folder = files.absolute(folder)
    left_out = {files.absolute(location) for location in without}
    if not files.is_url(folder):
        yield from _walk(folder, "", {os.path.realpath(path) for path in left_out}, ())
        return
    filesystem, root = files.locate(folder)
    found = filesystem.find(root, detail=True)
    parents = {path.rpartition("/")[0] for path in found}
    for path, info in sorted(found.items()):
        relative = path[len(root) :].lstrip("/")
        url = f"{folder}/{relative}"
        marker = not relative or path.endswith("/") or path in parents or info["type"] != "file"
        hidden = any(map(is_litter, relative.split("/")))
        if not (marker or hidden or any(f"{url}/".startswith(f"{other}/") for other in left_out)):
            yield relative, File(url, info["size"] or 0, _etag_key(info))


def check_folder(folder: str) -> None:
    filesystem, root = files.locate(folder)
    if not filesystem.isdir(root):
        problem = "is a file, not a folder" if filesystem.exists(root) else "does not exist"
        raise InputError(f"{folder} {problem}; give a folder that has one subfolder a class.")


def with_key(file: File) -> File | str:
    """The file, hashed if it had no key yet, or the reason that it cannot be read."""
    try:
        return file if file.key else file._replace(key=_hash_key(file.content()))
    except UnreadableImageError as error:
        return str(error)


def with_keys(found: Sequence[File]) -> list[File | str]:
    parts = (found[start : start + 256] for start in range(0, len(found), 256))
    # On small local files, threads would only fight over the interpreter.
    slow = any(file.size > SMALL_FILE_BYTES or files.is_url(file.url) for file in found)
    with ThreadPoolExecutor(4 if slow else 1) as pool:
        keyed = pool.map(lambda part: [with_key(file) for file in part], parts)
        return [file for part in keyed for file in part]


def _hash_key(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _etag_key(info: dict[str, object]) -> str:
    """S3 changes an object's ETag with its content, so a listing is enough."""
    etag = str(info.get("ETag", "")).strip('"')
    return f"etag-{etag}-{info['size']}" if etag else ""


def _md5_key(content: bytes, key: str) -> str:
    """Most ETags are the MD5, which spares asking the server again."""
    if not key.startswith("etag-"):
        return ""
    return _etag_key(
        {"ETag": hashlib.md5(content, usedforsecurity=False).hexdigest(), "size": len(content)}
    )


def _walk(
    folder: str, relative: str, left_out: set[str], ancestors: tuple[str, ...]
) -> Iterator[tuple[str, File] | tuple[str, Skipped]]:
    real = os.path.realpath(folder)
    loops = any(os.path.commonpath([real, ancestor]) == real for ancestor in ancestors)
    if loops or (ancestors and real in left_out):
        return
    try:
        names = sorted(name for name in os.listdir(folder) if not is_litter(name))
    except OSError as error:
        yield relative, Skipped(relative or ".", f"cannot be read: {error.strerror}")
        return
    if not names and relative:
        yield relative, Skipped(relative, "the folder is empty")
    for name in names:
        path, inner = os.path.join(folder, name), f"{relative}/{name}".lstrip("/")
        if os.path.isfile(path):
            if os.path.join(real, name) not in left_out:
                yield inner, File(path, os.path.getsize(path))
        elif os.path.isdir(path):
            yield from _walk(path, inner, left_out, (*ancestors, real))
        else:
            yield inner, Skipped(inner, "a broken link, or not a regular file")
