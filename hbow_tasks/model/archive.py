"""The file format of models and dictionaries: numpy's .npz with a JSON header, and no pickle."""

import io
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hbow_tasks.coding import hierarchy
from hbow_tasks.coding.gradients import Learned
from hbow_tasks.config import Config
from hbow_tasks.errors import InputError

FORMAT = 2


class Archive(NamedTuple):
    config: Config
    dictionary: list[Learned]
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]


def pack(
    config: Config, dictionary: list[Learned], arrays: Mapping[str, np.ndarray], **facts: Any
) -> bytes:
    header = json.dumps({"format": FORMAT, "config": config.model_dump(), **facts}).encode()
    content = io.BytesIO()
    members: dict[str, Any] = {**hierarchy.to_arrays(dictionary), **arrays}
    np.savez(content, allow_pickle=False, header=np.frombuffer(header, np.uint8), **members)
    return content.getvalue()


def unpack(content: bytes, name: str) -> Archive:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as members:
            header = json.loads(members["header"].tobytes())
            if header["format"] > FORMAT:
                raise InputError(
                    f"{name} has format {header['format']}, newer than the {FORMAT} that this "
                    "hbow reads; upgrade hbow."
                )
            arrays = {member: members[member] for member in members if member != "header"}
        config, dictionary = Config.model_validate(header["config"]), hierarchy.from_arrays(arrays)
        shapes = [[array.shape for array in layer] for layer in dictionary]
        if shapes != hierarchy.shapes(config) or not all(
            np.isfinite(array).all() for array in arrays.values()
        ):
            raise ValueError("the arrays do not fit the config")
    except InputError:
        raise
    except Exception:  # zipfile and numpy raise many types on damaged data
        raise damaged(name) from None
    return Archive(config, dictionary, header, arrays)


def damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged or is not an hbow model; copy or train it again.")
