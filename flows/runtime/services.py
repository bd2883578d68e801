"""Everything that a flow needs, started together and stopped whatever happens."""

from collections.abc import Iterator
from contextlib import contextmanager

from hbow.flows.request import Where
from hbow.flows.runtime.progress import say
from hbow.flows.runtime.worker_start import begin_importing, quieten_prefect, set_numba_up


@contextmanager
def services(where: Where) -> Iterator[str]:
    """Yields the dask scheduler's address."""
    quieten_prefect()
    say("Starting Prefect and dask…")
    if not where.scheduler:
        begin_importing()
    from hbow.flows.runtime.prefect_server import prefect_server

    with prefect_server() as server:
        from hbow.flows import pipeline  # noqa: F401  # seconds that the server needs anyway
        from hbow.flows.runtime import cards, cluster

        set_numba_up()  # for the report, while the workers are still importing
        with cluster.connect(where) as client:
            if where.device == "gpu":
                cards.choose_device(client, where.device)
            server.wait()
            yield client.scheduler.address
