"""The options that commands share."""

from collections.abc import Callable
from typing import Any

import click

from hbow.tasks.config.presets import DEFAULT

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

COUNT = click.IntRange(min=1)
RESULTS_FOLDER = "hbow-results"


def together(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


settings = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a setting; repeatable."
)
seed = click.option("--seed", type=int, metavar="N", help="Root of every random choice [0].")
pipeline = together(
    click.option("--preset", metavar="NAME", help=f"See `hbow presets` [{DEFAULT}]."),
    click.option("--config", metavar="FILE", help="A TOML file in place of a preset."),
    settings,
    seed,
    click.option(
        "--keep-dictionary",
        is_flag=True,
        help="Learn the dictionary of DATA once, so that later only new images are encoded.",
    ),
)
store = click.option(
    "--store", metavar="URL", help="Keeps finished work [$HBOW_STORE, or your cache folder]."
)
where = together(
    store,
    click.option("--scheduler", metavar="ADDRESS", help="Join this dask cluster."),
    click.option("--workers", type=COUNT, metavar="N", help="Local workers [one a core, up to 8]."),
    click.option(
        "--device",
        type=click.Choice(["auto", "cpu", "gpu"]),
        default="auto",
        help="Where RBMs train and encode [auto: a GPU if there is one].",
    ),
)
trials = click.option(
    "--trials", type=click.IntRange(1, 1000), metavar="N", help="Random splits [10]."
)
protocol = together(
    click.option(
        "--train-per-class",
        type=COUNT,
        metavar="N",
        help="Training images a class [half of the smallest class].",
    ),
    trials,
)


def out(default: str = RESULTS_FOLDER) -> Decorator:
    return click.option("--out", default=default, metavar="DIR", help=f"For results [{default}].")
