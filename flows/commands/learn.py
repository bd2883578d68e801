"""`hbow run`, `train`, `demo` and `serve`: the commands that learn from a folder."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from flows.commands import options
from flows.commands.terminal import plain
from hbow_tasks.errors import InputError

if TYPE_CHECKING:
    from flows.pipeline import Summary
    from flows.request import Request

LISTED = 20


@click.command()
@click.argument("data")
@options.pipeline
@options.protocol
@options.out()
@options.where
def run(**given: Any) -> None:
    """Measure a pipeline's accuracy on DATA, and write a report."""
    _learn(**given)


@click.command()
@click.argument("data")
@click.option("--model", required=True, metavar="FILE", help="The model file to write.")
@options.pipeline
@options.where
def train(**given: Any) -> None:
    """Train a model on all of DATA, for `hbow predict`."""
    _learn(**given)


@click.command()
@options.out("hbow-demo")
@options.where
def demo(out: str, **where: Any) -> None:
    """Run on handwritten digits that need no download."""
    from flows.request import check_writable, checked_location
    from hbow_tasks.stages.digits import write_digits

    check_writable(checked_location(out), "--out", folder=True)
    write_digits(data := f"{out.rstrip('/')}/digits")
    given = {"settings": (), "train_per_class": 30, "trials": 3}
    _learn(data=data, out=out, **given, **where)
    print(f"Next, try: hbow train {shlex.quote(data)} --model digits.hbow")
    print("or, with one subfolder a class: hbow run YOUR_FOLDER")


@click.command()
@click.argument("data")
@click.option("--cron", required=True, metavar="EXPR", help="When, in UTC, as in '0 2 * * *'.")
@click.option("--model", metavar="FILE", help="Also publish a fresh model here after each run.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Of the UI, when no Prefect server is configured [any free one].",
)
@options.pipeline
@options.protocol
@options.out()
@options.where
def serve(cron: str, port: int, **given: Any) -> None:
    """Run on a schedule, each time into a new folder under --out."""
    request = _checked_request(**given)
    from prefect.schedules import Cron

    try:
        Cron(cron)
    except ValueError:
        raise InputError(
            f"'{cron}' is not a cron expression; '0 2 * * *' is 02:00 daily."
        ) from None
    from flows import schedule

    schedule.serve(request, cron, port)


def _checked_request(data: str, **given: Any) -> "Request":
    from flows.request import Pipeline, Request, Where, checked_location

    pipeline = Pipeline.from_options(
        preset=given.pop("preset", None),
        config=given.pop("config", None),
        settings=list(given.pop("settings")),
        seed=given.pop("seed", None),
    )
    where = Where.from_options(**{name: given.pop(name) for name in Where.model_fields})
    for name in ("out", "model"):
        if given.get(name) is not None:
            given[name] = checked_location(given[name])
    request = Request(data=checked_location(data), pipeline=pipeline, where=where, **given)
    from flows import preflight

    preflight.check(request)
    return request


def _learn(**given: Any) -> None:
    from flows.worker_start import begin_importing

    if not given["scheduler"]:
        begin_importing()  # on another core, while this one checks the request
    request = _checked_request(**given)
    from flows.services import services

    with services(request.where) as scheduler:
        from flows.pipeline import categorise

        summary = categorise(request, scheduler)
    _print_files(summary, request)
    if results := summary.results:
        accuracy, trials = results["accuracy"], len(results["trials"])
        print(f"{results['images']['used']} images in {len(summary.classes)} classes")
        print(f"Split: {results['protocol']['split']}")
        print(
            f"Accuracy: {accuracy['mean']:.1%} ± {100 * accuracy['std']:.1f} "
            f"(mean over classes, {trials} trial{'s' * (trials > 1)})"
        )
        print(f"Report: {request.out}/report.html")
    if facts := summary.training:
        print(f"Trained on {facts['images']} distinct images in {len(summary.classes)} classes")
        if facts["folds"]:
            print(f"Cross-validated accuracy: {facts['accuracy']:.1%} (mean over classes)")
        else:
            print("No cross-validated accuracy: that needs a class with 2 images or more")
        if facts["test"] is not None:
            print(f"Accuracy on the test folder, which was not trained on: {facts['test']:.1%}")
        print(f"Model: {request.model}")


def _print_files(summary: "Summary", request: "Request") -> None:
    conflicts = [group["paths"] for group in summary.duplicates if group["labels"][1:]]
    lines = [f"Skipped {path}: {reason}" for path, reason in summary.skipped]
    lines += [f"Identical images with different labels: {', '.join(paths)}" for paths in conflicts]
    shown = lines[:LISTED] if request.out else lines
    for line in shown:
        print(plain(line))
    if len(shown) < len(lines):
        print(f"… and {len(lines) - len(shown)} more, all listed in results.json")
