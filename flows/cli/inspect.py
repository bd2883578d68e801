"""`hbow inspect`."""

import json
import os
from typing import Any

import click

from hbow.flows.cli import options
from hbow.flows.cli.terminal import plain


@click.command()
@click.argument("data")
@options.reading
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect(data: str, as_json: bool, **given: Any) -> None:
    """Show what a run would see of DATA, and what may mislead about it."""
    from hbow.flows.request import checked_location
    from hbow.tasks.data.samples import Reading, read_samples
    from hbow.tasks.report import overview
    from hbow.tasks.stages import inspection

    listing = read_samples(checked_location(data), Reading(**options.take_reading(given)))
    seen = overview.overview(inspection.inspect(listing, min(os.cpu_count() or 1, 8)))
    if as_json:
        print(json.dumps(seen))
    else:
        print(*map(plain, overview.lines(seen, "by --json")), sep="\n")
