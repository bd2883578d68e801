"""The flow behind `run`, `train`, `demo`, `serve` and `reproduce`."""

from typing import Any, NamedTuple

from prefect import flow, get_run_logger

from hbow.flows.cli.terminal import plain
from hbow.flows.request import Request
from hbow.flows.runtime import artifacts, cluster
from hbow.flows.runtime.fan_out import FanOut, fan_out
from hbow.flows.runtime.progress import say
from hbow.storage import files
from hbow.storage.store import Store
from hbow.tasks.data.listing import Skipped
from hbow.tasks.data.samples import Listing
from hbow.tasks.report import overview
from hbow.tasks.stages.collection import collect
from hbow.tasks.stages.evaluation import evaluate
from hbow.tasks.stages.results import write_results
from hbow.tasks.stages.run import Run
from hbow.tasks.stages.training import train


class Summary(NamedTuple):
    classes: list[str]
    skipped: list[Skipped]
    results: dict[str, Any] | None
    training: dict[str, Any] | None
    warnings: list[str]  # of the data, and then any that came later
    of_data: int


@flow(name="hbow", flow_run_name="{request.title}", persist_result=False)
def categorise(request: Request, scheduler: str) -> Summary:
    """Measure a pipeline on a folder of images, train a model from it, or both."""
    return carry_out(request, scheduler)


def carry_out(request: Request, scheduler: str) -> Summary:
    store, config = Store.open(request.where.store), request.pipeline.resolve()
    with fan_out(scheduler, request.where.device, not request.where.scheduler) as executor:
        say(f"Device: {executor.device_name}")
        run = Run(store, config, executor, request.title, request.keep_dictionary)
        with run.stage("scan"):
            listing = request.listing()
        if request.where.scheduler:
            sample = {f"the images in {request.data}": listing.samples[0].source.url}
            cluster.check_workers(executor.client, store.url, sample)
        summary = run.complete(lambda: _stages(run, listing, request, executor))
    artifacts.publish_skipped(summary.skipped)
    for tally in run.tallies.values():
        get_run_logger().info(
            "%s: %.1f s, %d computed, %d reused",
            *(tally.name, tally.seconds, tally.computed, tally.reused),
        )
    return summary


def _stages(run: Run, listing: Listing, request: Request, executor: FanOut) -> Summary:
    collection = collect(run, listing)
    if not request.quiet:
        seen = overview.lines(overview.overview(collection), request.out and "in results.json")
        print(*map(plain, seen), sep="\n", flush=True)
    get_run_logger().info(
        "%d images in %d classes, %d skipped; device: %s",
        *(len(collection.samples), len(collection.classes), len(collection.listing.skipped)),
        executor.device_name,
    )
    results = training = None
    if request.out:
        evaluation = evaluate(
            run, collection, request.train_per_class, request.trials, request.at_most
        )
        preset = request.pipeline.preset
        outcome = write_results(run, evaluation, preset, executor.device_name, request.out)
        artifacts.publish_results(outcome)
        results = outcome.results
    if request.model:
        model = train(run, collection)
        files.write(request.model, model.to_bytes())
        training = model.training
    listing = collection.listing
    warnings = run.warnings, len(set(listing.warnings))
    return Summary(collection.classes, listing.skipped, results, training, *warnings)
