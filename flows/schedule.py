"""`hbow serve`: the flow as a Prefect deployment that runs on a schedule."""

import os
import re
from datetime import UTC, datetime
from typing import Any

from prefect import flow, runtime
from prefect import serve as serve_deployments
from prefect.types.entrypoint import EntrypointType

from hbow.flows.pipeline import carry_out
from hbow.flows.request import Request
from hbow.flows.runtime import cluster, preflight
from hbow.flows.runtime.prefect_server import prefect_server
from hbow.flows.runtime.progress import say
from hbow.storage.schema import key


@flow(name="hbow-scheduled", flow_run_name="{request.title}", persist_result=False)
def scheduled(request: Request) -> None:
    """Measure the pipeline into a new folder under `out`, and publish a fresh `model` if given."""
    folder = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{str(runtime.flow_run.id)[-8:]}"
    own = request.model_copy(update={"out": request.out and f"{request.out}/{folder}"})
    preflight.check(own)
    with cluster.connect(request.where) as client:
        carry_out(own, client.scheduler.address)


def serve(request: Request, cron: str, port: int) -> None:
    with prefect_server(ui_port=port) as server:
        server.wait()
        os.environ["PREFECT_API_URL"] = server.api_url  # each run is a process of its own
        name = re.sub(r"\W+", "-", request.title) + "-" + key(request.data, request.out)[:6]
        deployment: Any = scheduled.to_deployment(
            name,
            cron=cron,
            parameters={"request": request.model_dump()},
            concurrency_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        print(f"Serving 'hbow-scheduled/{name}' on '{cron}' (UTC) at {server.address}", flush=True)
        say("Ctrl-C stops it and pauses the schedule.")
        serve_deployments(deployment, limit=1, print_starting_message=False)
