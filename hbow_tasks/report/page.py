"""report.html: one page that needs no other file."""

import base64
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tomli_w
from PIL import Image

from hbow.tasks.report import figures
from hbow.tasks.report.overview import chosen_views

CONFUSIONS = 9
THUMBNAILS = 4
THUMBNAIL_SIDE = 140
LONGEST_TABLE = 200
SUSPECTS = 24


class Prediction(NamedTuple):
    trial: int
    path: str
    label: str
    predicted: str


class Explained(NamedTuple):
    path: str
    label: str
    predicted: str
    heat_map: Image.Image


def page(
    title: str,
    results: Mapping[str, Any],
    predictions: Sequence[Prediction],
    drawings: Mapping[str, str],
    explained: Sequence[Explained],
    picture: Callable[[str], Image.Image | None],
) -> str:
    """`drawings` has the SVGs of `confusion` and perhaps `codewords`; `picture` opens a path."""
    per_class = results["per_class"]
    tested = {name: accuracy for name, accuracy in per_class.items() if accuracy is not None}
    suspects = [(s, picture(s["path"])) for s in results["images"]["suspects"][:SUSPECTS]]
    return figures.render(
        "report.html",
        title=title,
        r=results,
        views=chosen_views(results),
        by_accuracy=sorted(tested.items(), key=lambda item: item[1]),
        untested=[name for name in per_class if name not in tested],
        confusions=_worst_confusions(predictions, picture),
        conflicts=[group for group in results["images"]["duplicates"] if group["labels"][1:]],
        curves=[(name, figures.curve(values)) for name, values in results["curves"].items()],
        explained=[(each, _embedded(each.heat_map)) for each in explained],
        suspects=[(each, image and _thumbnail(image)) for each, image in suspects],
        most_codewords=figures.CODEWORDS_SHOWN,
        config=tomli_w.dumps(results["config"]),
        most=LONGEST_TABLE,
        **({"codewords": ""} | dict(drawings)),
    )


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _worst_confusions(
    predictions: Sequence[Prediction], picture: Callable[[str], Image.Image | None]
) -> list[dict[str, Any]]:
    tested = Counter(row.label for row in predictions)
    mistaken = defaultdict(list)
    for row in predictions:
        if row.label != row.predicted:
            mistaken[row.label, row.predicted].append(row.path)
    shares = {pair: len(paths) / tested[pair[0]] for pair, paths in mistaken.items()}
    worst = []
    for label, predicted in sorted(shares, key=lambda pair: -shares[pair])[:CONFUSIONS]:
        paths = Counter(mistaken[label, predicted])
        opened = [(path, picture(path)) for path, _ in paths.most_common(THUMBNAILS)]
        worst.append(
            {
                "label": label,
                "predicted": predicted,
                "share": shares[label, predicted],
                "thumbnails": [(path, _thumbnail(image)) for path, image in opened if image],
            }
        )
    return worst


def _thumbnail(image: Image.Image) -> str:
    small = Image.fromarray(np.asarray(image))  # without the file's metadata
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return _embedded(small)


def _embedded(image: Image.Image) -> str:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=80)
    return data_url(content.getvalue(), "image/jpeg")
