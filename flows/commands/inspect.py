"""`hbow presets`, `ui` and `store`: the commands that show what there is."""

import threading
from collections import Counter

import click

from flows.commands import options
from flows.commands.terminal import print_table
from hbow_tasks.errors import InputError
from hbow_tasks.presets import PRESETS


@click.command()
@click.argument("name", required=False)
def presets(name: str | None) -> None:
    """List the presets, or print one as a config for --config."""
    if name is None:
        print_table([(title, preset.summary) for title, preset in PRESETS.items()])
        return
    import tomli_w

    from hbow_tasks import config_reader

    config = config_reader.build(config_reader.preset_settings(name))
    print(f"# {name}: {PRESETS[name].summary}\n{tomli_w.dumps(config.model_dump())}", end="")


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=4200, metavar="N", help="[4200]")
def ui(port: int) -> None:
    """Show past runs in the Prefect UI, until Ctrl-C."""
    from prefect.settings import get_current_settings

    from flows.prefect_server import prefect_server

    configured = get_current_settings().api.url
    with prefect_server(ui_port=port) as server:
        server.wait()
        print(f"Prefect UI: {server.address}", flush=True)
        try:
            if not configured:
                threading.Event().wait()
        except KeyboardInterrupt:
            pass


@click.command()
@options.store
@click.option("--prune", is_flag=True, help="Remove what no kept run needs.")
@click.option(
    "--keep",
    type=click.IntRange(min=0),
    metavar="N",
    help="With --prune, keep only the newest N runs [all].",
)
@click.option("--force", is_flag=True, help="Prune even though a run seems to be under way.")
def store(store: str | None, prune: bool, keep: int | None, force: bool) -> None:
    """List what a store holds and how large it is, or prune it."""
    from rich.filesize import decimal

    from flows.request import checked_location, default_store
    from storage import upkeep
    from storage.store import Store

    if not prune and (keep is not None or force):
        raise InputError("--keep and --force only make sense with --prune; add it.")
    opened = Store.open(checked_location(store or default_store()), create=False)
    if prune:
        print(f"Removed {decimal(upkeep.prune(opened, keep, force))}")
    runs, holdings = upkeep.runs(opened), upkeep.holdings(opened)
    needed = {entry for run in runs for entry in run.entries}
    entries, sizes, unneeded = Counter[str](), Counter[str](), Counter[str]()
    for holding in holdings:
        for kind in (holding.kind, "all"):
            entries[kind] += bool(holding.entry)
            sizes[kind] += holding.size
            unneeded[kind] += holding.size * (holding.entry not in needed)
    kinds = [kind for kind in sizes if kind != "all"] + ["all"]
    print(f"Store: {opened.url}\n")
    print_table(
        [("Kind", "Entries", "Size", "Needed by no run")]
        + [(kind, entries[kind], decimal(sizes[kind]), decimal(unneeded[kind])) for kind in kinds]
    )
    size_of = {holding.entry: holding.size for holding in holdings}
    print()
    print_table(
        [("Run (UTC)", "Of", "Needs", "")]
        + [
            (
                f"{run.updated:%Y-%m-%d %H:%M}",
                run.title,
                decimal(sum(size_of.get(entry, 0) for entry in run.entries)),
                "" if run.finished else "unfinished",
            )
            for run in runs
        ]
    )
