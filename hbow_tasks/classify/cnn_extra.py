"""torch is an extra, so the module that needs it is imported here and nowhere else."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from hbow_tasks.errors import InputError


def installed() -> bool:
    return find_spec("torch") is not None


def require() -> None:
    if not installed():
        raise InputError(
            "The CNN of the preset cd-cnn needs torch; install hbow's `cnn` extra, as in "
            "pip install '.[cnn]' in its source folder, on every machine that trains or predicts."
        )


def cnn() -> Any:
    require()
    return import_module("hbow_tasks.classify.cnn")
