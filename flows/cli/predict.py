"""`hbow predict`."""

import json
import os
import sys
from collections import Counter
from contextlib import ExitStack
from typing import Any

import click

from hbow.flows.cli import options
from hbow.flows.cli.terminal import plain
from hbow.tasks.errors import InputError


@click.command()
@click.argument("model")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--top-k", type=options.COUNT, default=3, metavar="K", help="Classes to list [3].")
@click.option(
    "--threshold",
    type=options.Share(),
    default=0.0,
    metavar="P",
    help="Answer 'unknown' when the best probability is below P.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.option("--csv", "csv_file", metavar="FILE", help="Also write a table to this file.")
@options.where
def predict(
    model: str,
    paths: tuple[str, ...],
    top_k: int,
    threshold: float,
    as_json: bool,
    csv_file: str | None,
    **given: Any,
) -> None:
    """Name the class of each picture in files, folders or URLs.

    It runs on the CPU, in this process unless --scheduler is given.
    """
    from hbow.flows.request import Where, check_writable, checked_location
    from hbow.tasks.data.own_files import check_replaceable
    from hbow.tasks.report.spreadsheet import csv_table
    from hbow.tasks.stages import prediction

    where = Where.from_options(**given)
    csv_file = csv_file and checked_location(csv_file)
    check_writable(csv_file, "--csv", folder=False)
    for location in (model, *paths):
        if checked_location(location) == csv_file:
            raise InputError(f"--csv would overwrite {location}; give another file.")
    if csv_file:
        check_replaceable(csv_file, "--csv", "table")
    trained = prediction.load_model(model)
    top_k, counts = min(top_k, len(trained.classes)), Counter[str]()
    with ExitStack() as stack:
        table = None
        if csv_file:
            table = stack.enter_context(csv_table(csv_file))
            ranks = [f"{name}_{k}" for k in range(1, top_k + 1) for name in ("label", "score")]
            table(["path", "label", *ranks, "error"])

        def emit(answer: prediction.Answer) -> None:
            counts["failed" if "error" in answer else "named"] += 1
            if "warning" in answer:
                print(plain(f"Warning: {answer['path']}: {answer['warning']}"), file=sys.stderr)
            try:
                print(json.dumps(answer) if as_json else _line(answer), flush=True)
            except BrokenPipeError:  # as after `head`; the table is still wanted whole
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                if not table:
                    raise SystemExit(0) from None
            if table:
                top = [cell for each in answer.get("top", []) for cell in each.values()]
                row = [answer["path"], answer.get("label"), *(top or [None] * 2 * top_k)]
                table([*row, answer.get("error")])

        requests = prediction.requests(paths)
        if where.scheduler:
            from hbow.flows.runtime.services import services

            with services(where.model_copy(update={"device": "cpu"})) as scheduler:
                from hbow.flows.predict import Batch, predict_on_cluster

                batch = Batch(trained, requests, top_k, threshold, emit)
                predict_on_cluster(batch, where.store, scheduler)
        else:
            threads = where.workers or min(os.cpu_count() or 1, 8)
            for answer in prediction.answers(trained, requests, top_k, threshold, threads):
                emit(answer)
    if not counts["named"]:
        raise InputError("No readable image was given; the lines above say why.")
    if counts["failed"]:
        print(f"{counts['failed']} of {counts.total()} files could not be read", file=sys.stderr)


def _line(answer: dict[str, Any]) -> str:
    if "error" in answer:
        return f"{plain(answer['path'])}\terror: {plain(answer['error'])}"
    top = ", ".join(f"{each['label']} {each['score']:.1%}" for each in answer["top"])
    return "\t".join(map(plain, (answer["path"], answer["label"], top)))
