"""`hbow reproduce`."""

from typing import Any

import click

from hbow.flows.cli import options
from hbow.flows.experiments import beyond, goh, sobczak
from hbow.tasks.errors import InputError

DATA_SETS = ("caltech101", "caltech256", "scenes15")
EXPERIMENTS = goh.EXPERIMENTS | sobczak.EXPERIMENTS | beyond.EXPERIMENTS


@click.command()
@click.argument("experiment", metavar="EXPERIMENT", type=click.Choice([*EXPERIMENTS, "all"]))
@options.together(*(click.option(f"--{name}", metavar="DATA") for name in DATA_SETS))
@click.option("--trials", type=click.IntRange(1, 1000), metavar="N", help="[10; fewer if costly]")
@options.settings
@options.seed
@options.out("hbow-reproduce")
@options.where
def reproduce(
    experiment: str,
    trials: int | None,
    settings: tuple[str, ...],
    seed: int | None,
    out: str,
    **given: Any,
) -> None:
    """Run an experiment of the papers, and set the results beside theirs.

    A cell whose data set is not given, or whose CNN lacks torch, is marked 'not run'. The same
    command resumes.
    """
    from hbow.flows.experiments import presentation
    from hbow.flows.experiments.runner import ExperimentRunner
    from hbow.flows.request import Where, checked_location
    from hbow.flows.runtime.services import services

    named = {name: given.pop(name) for name in DATA_SETS}
    folders = {name: checked_location(data) for name, data in named.items() if data is not None}
    where, out = Where.from_options(**given), checked_location(out)
    runner = ExperimentRunner(folders, out, where, trials, settings, seed)
    chosen = EXPERIMENTS if experiment == "all" else {experiment: EXPERIMENTS[experiment]}
    cells = [cell for each in chosen.values() for cell in each.cells]
    if all(missing := [runner.missing_package(cell.setup) for cell in cells]):
        raise InputError(missing[0])
    if not any(runner.can_run(cell.setup) for cell in cells):
        needed = " or ".join(sorted({f"--{cell.setup.protocol.data}" for cell in cells}))
        raise InputError(f"'{experiment}' needs a data set; give {needed} with its folder.")
    runner.check(cells)
    changes = [*settings, *([] if seed is None else [f"seed={seed}"])]
    with services(where) as scheduler:
        for name, each in chosen.items():
            figures = [runner.measure(cell, scheduler) for cell in each.cells]
            print(presentation.write(f"{out}/{name}", each, figures, changes), flush=True)
    print(f"Tables, plots and each run's report are in {out}")


reproduce.epilog = "\b\n" + "\n".join(f"{name:<19} {e.title}" for name, e in EXPERIMENTS.items())
