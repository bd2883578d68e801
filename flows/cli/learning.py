"""What the commands that learn from a folder share: the request, the flow, and the summary."""

from typing import TYPE_CHECKING, Any

from hbow.flows.cli.terminal import plain

if TYPE_CHECKING:
    from hbow.flows.pipeline import Summary
    from hbow.flows.request import Request

LISTED = 20


def checked_request(data: str, **given: Any) -> "Request":
    from hbow.flows.request import Pipeline, Request, Where, checked_location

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
    from hbow.flows.runtime import preflight

    preflight.check(request)
    return request


def learn(**given: Any) -> None:
    from hbow.flows.runtime.worker_start import begin_importing

    if not given["scheduler"]:
        begin_importing()  # on another core, while this one checks the request
    request = checked_request(**given)
    from hbow.flows.runtime.services import services

    with services(request.where) as scheduler:
        from hbow.flows.pipeline import categorise

        summary = categorise(request, scheduler)
    _print_files(summary, request)
    for warning in summary.warnings:
        print(f"Warning: {plain(warning)}")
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
