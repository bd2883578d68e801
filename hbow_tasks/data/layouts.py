"""From the paths under a folder to classes, as users really lay them out."""

import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple

from hbow.tasks.errors import InputError

Side = Literal["train", "test", "any"]

LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "icon\r"}
TRAIN_FOLDERS = ("train", "training")
TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")  # the first one present is used


class Skipped(NamedTuple):
    path: str
    reason: str


class Labelled(NamedTuple):
    path: str
    label: str
    side: Side


def is_litter(name: str) -> bool:
    """What operating systems and archivers leave among the pictures."""
    return name.startswith(".") or name.lower() in LITTER or name.endswith("_$folder$")


def printable(name: str) -> str:
    """Bytes of a name that are not UTF-8 become escapes, so that any file can hold it."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def label_paths(paths: Sequence[str]) -> tuple[list[Labelled], list[Skipped]]:
    """Read each relative path's class, and its side of the split if the folders give one."""
    folders = {path: path.split("/")[:-1] for path in paths}
    depth = 0
    while len(_names(folders, depth)) == 1 and _names(folders, depth + 1):
        depth += 1  # a wrapper folder, as an archive unpacks
    sides = _sides(folders, depth)
    labelled, skipped = [], []
    for path, parts in folders.items():
        if sides and len(parts) > depth and parts[depth] not in sides:
            skipped.append(Skipped(path, f"outside the split of {' and '.join(sides)}"))
        elif len(parts) <= depth + bool(sides):
            skipped.append(Skipped(path, "not inside a class folder"))
        else:
            label = unicodedata.normalize("NFC", printable(parts[depth + bool(sides)]))
            labelled.append(Labelled(path, label, sides[parts[depth]] if sides else "any"))
    return labelled, skipped


def check_classes(images: Sequence[Labelled], source: str, skipped: Sequence[Skipped]) -> None:
    classes = sorted({image.label for image in images if image.side != "test"})
    cause = f" ({len(skipped)} skipped, such as {': '.join(skipped[0])})" if skipped else ""
    if not classes:
        raise InputError(
            f"There are no images in class folders under {source}{cause}; "
            "put each class's pictures in a subfolder of its own."
        )
    if len(classes) == 1:
        raise InputError(
            f"{source} has only one class, '{classes[0]}' with {len(images)} images{cause}; "
            "at least 2 are needed, so add a subfolder for each other class."
        )
    if strays := sorted({image.label for image in images} - set(classes)):
        raise InputError(
            f"The class '{strays[0]}' has test images but 0 training images; "
            "add it to the training folder or remove it from the test folder."
        )


def _names(folders: dict[str, list[str]], depth: int) -> set[str]:
    return {parts[depth] for parts in folders.values() if len(parts) > depth}


def _sides(folders: dict[str, list[str]], depth: int) -> dict[str, Side]:
    """The folders of a given split; none if the folders at this depth are classes."""
    nested = {
        parts[depth].lower(): parts[depth] for parts in folders.values() if parts[depth + 1 :]
    }
    train = next((nested[name] for name in TRAIN_FOLDERS if name in nested), None)
    test = next((nested[name] for name in TEST_FOLDERS if name in nested), None)
    if train and test:
        return {train: "train", test: "test"}
    if train and all(name.lower() in TEST_FOLDERS for name in _names(folders, depth) - {train}):
        return {train: "any"}  # the test folder has no labels
    return {}
