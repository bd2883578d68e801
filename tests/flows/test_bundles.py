from hypothesis import given
from hypothesis import strategies as st

from flows.bundles import bundles
from hbow_tasks.stages.run import Job


def jobs_of(efforts):
    return {2 * i: Job(str(i), int, effort=effort) for i, effort in enumerate(efforts)}


@given(st.lists(st.integers(0, 9), max_size=60), st.integers(1, 8))
def test_every_job_is_in_one_bundle_and_no_worker_is_left_out(efforts, workers):
    dealt = bundles(jobs := jobs_of(efforts), workers)
    assert sorted(number for bundle in dealt for number in bundle) == list(jobs)
    assert len(dealt) >= min(workers, len(jobs))
    assert all(len(b) == 1 or all(job.effort for job in b.values()) for b in dealt)


def test_unequal_jobs_make_equal_bundles():
    dealt = bundles(jobs_of([1, 3, 5, 7, 4]), 2)
    assert [sum(job.effort for job in bundle.values()) for bundle in dealt] == [10, 10]
