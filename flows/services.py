"""Everything that a flow needs, started together and stopped whatever happens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from flows.progress import say
from flows.request import Where


@contextmanager
def services(where: Where) -> Iterator[str]:
    """Yields the dask scheduler's address."""
    # Prefect's logs go to its UI; the terminal gets progress bars and one sentence on failure.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    say("Starting Prefect and dask…")
    from flows.prefect_server import prefect_server

    with prefect_server() as server:
        from flows import cluster, pipeline  # noqa: F401  # seconds that the server needs anyway

        with cluster.connect(where) as client:
            cluster.choose_device(client, where.device)
            server.wait()
            yield client.scheduler.address
