"""`hbow predict --scheduler`: a very large folder through the cluster."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from itertools import chain, islice

import numpy as np
from prefect import flow
from prefect.settings import get_current_settings

from flows import cluster
from flows.fan_out import fan_out
from flows.request import Where
from flows.services import services
from hbow_tasks.model.trained import Model
from hbow_tasks.stages.prediction import Answer, Request, answer
from hbow_tasks.stages.run import Job, Run
from hbow_tasks.stages.scan import File
from storage.schema import Entry, Kind
from storage.store import Store, Stored

SHARDS_A_WAVE = 64  # bounds what the client holds


def predict_on_cluster(
    model: Model,
    requests: Iterator[Request],
    top_k: int,
    threshold: float,
    where: Where,
    emit: Callable[[Answer], None],
) -> None:
    store = Store.open(where.store)

    @flow(name="hbow-predict", persist_result=False)
    def predict(scheduler: str) -> None:
        with fan_out(scheduler, "cpu") as executor:
            run = Run(store, model.config, executor, "predict")
            stored = _share(run, model)
            with run.stage("predict") as tally:
                while wave := list(islice(requests, SHARDS_A_WAVE * model.config.shard_images)):
                    found = [(path, file) for path, file in wave if isinstance(file, File)]
                    api_url = str(get_current_settings().api.url)
                    samples = {path: file.url for path, file in found[:1] + found[-1:]}
                    cluster.check_workers(executor.client, api_url, store.url, samples)
                    jobs = [
                        Job(f"predict {len(part)} images", _shard, stored, part, top_k, threshold)
                        for part in run.shards(wave)
                    ]
                    for each in chain.from_iterable(run.compute(tally, jobs)):
                        emit(each)
            run.record(finished=True)

    with services(where.model_copy(update={"device": "cpu"})) as scheduler:
        predict(scheduler)


def _share(run: Run, model: Model) -> Stored:
    content = model.to_bytes()
    entry = Entry(Kind.MODEL, "shared", sha256(content).hexdigest()[:32])
    run.used.add(entry)
    run.store.discard_if_damaged(entry)
    if not run.store.find(entry):
        run.store.write(entry, {"content": np.frombuffer(content, np.uint8)})
    return run.store.get(entry)


def _shard(stored: Stored, part: Sequence[Request], top_k: int, threshold: float) -> list[Answer]:
    model = Model.from_bytes(stored.read("content").tobytes(), stored.entry.path)
    return [answer(model, request, top_k, threshold) for request in part]
