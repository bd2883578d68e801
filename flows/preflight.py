"""The mistakes that can be named before any server starts."""

from flows.request import Request, check_writable
from hbow_tasks.classify import cnn_extra
from hbow_tasks.stages.collection import list_folder
from hbow_tasks.stages.dictionary import transferred
from hbow_tasks.stages.pipeline import check_keepable
from storage.store import Store


def check(request: Request) -> None:
    config = request.pipeline.resolve()
    if request.keep_dictionary:
        check_keepable(config.dictionary)
    if config.classifier == "cnn":
        cnn_extra.require()
    for depth, layer in enumerate(config.layers):
        if layer.source:
            transferred(config, depth)
    listing = list_folder(request.data, request.outputs).without(request.leave_out)
    listing.check_split(None if request.at_most else request.train_per_class)
    check_writable(request.out, "--out", folder=True)
    check_writable(request.model, "--model", folder=False)
    check_writable(request.where.store, "--store", folder=True)
    Store.open(request.where.store)
