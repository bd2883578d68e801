"""Brief jobs dealt into fewer Prefect tasks, as each task costs about 0.15 s of processor time."""

from collections.abc import Mapping

from hbow_tasks.stages.run import Job

MOST_JOBS = 5  # a bundle, on average


def bundles(jobs: Mapping[int, Job], workers: int) -> list[dict[int, Job]]:
    """Equal work for each of so many equal workers. A job of unknown effort stays alone."""
    alone = [{number: job} for number, job in jobs.items() if not job.effort]
    brief = [number for number, job in jobs.items() if job.effort]
    dealt: list[dict[int, Job]] = [
        {} for _ in range(workers * -(-len(brief) // (workers * MOST_JOBS)))
    ]
    for number in sorted(brief, key=lambda number: -jobs[number].effort):
        lightest = min(dealt, key=lambda bundle: sum(job.effort for job in bundle.values()))
        lightest[number] = jobs[number]
    return alone + [dict(sorted(bundle.items())) for bundle in dealt if bundle]
