"""The mistakes that can be named before any server starts."""

from hbow.flows.request import Request, check_writable
from hbow.storage.store import Store
from hbow.tasks.errors import InputError
from hbow.tasks.model.trained import require_packages
from hbow.tasks.stages.collection import list_folder
from hbow.tasks.stages.transfer import transferred


def check(request: Request) -> None:
    config = request.pipeline.resolve()
    if request.keep_dictionary and config.dictionary != "shared":
        raise InputError("--keep-dictionary needs one shared dictionary; set dictionary=shared.")
    require_packages(config)
    for prefix, channel in config.all_channels.items():
        for depth, layer in enumerate(channel.layers):
            if layer.source:
                transferred(config, prefix, depth)
    listing = list_folder(request.data, request.outputs).without(request.leave_out)
    listing.check_split(None if request.at_most else request.train_per_class)
    check_writable(request.out, "--out", folder=True)
    check_writable(request.model, "--model", folder=False)
    check_writable(request.where.store, "--store", folder=True)
    Store.open(request.where.store)
