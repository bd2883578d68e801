"""Which settings go together. Each refusal names the fix."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hbow_tasks.config import Config

MAX_INPUTS = 65_536  # int32 holds a sum of this many products of bytes
MAX_SIGNATURE = 2**23
MAX_PROJECTED = 8192  # finding principal directions grows with the cube of this
MAX_CNN_INPUTS = 256


def check(config: Config) -> None:
    for number, channel in enumerate(config.each_channel()):
        _check_channel(channel, f"channels.{number - 1}." * bool(number))
    if config.channels and (config.classifier != "svm" or config.supervised):
        raise ValueError("only the SVM, without fine-tuning, joins channels; set channels=[]")
    if any(layer.source for channel in config.channels for layer in channel.layers):
        raise ValueError("only the main layers can have a source; remove it from the channels")
    if config.classifier == "knn" and config.layers[-1].coder != "cd":
        raise ValueError("the classifier 'knn' needs the coder 'cd'; start from the preset cdv-knn")
    if config.classifier == "cnn":
        _check_cnn(config)
    elif config.signature_length > MAX_SIGNATURE:
        raise ValueError(
            f"a signature would have over {MAX_SIGNATURE} numbers; use fewer codewords or cells"
        )


def _check_channel(config: Config, prefix: str) -> None:
    layers, descriptor = config.layers, config.descriptor
    if descriptor.is_pixels and (layers or config.classifier != "cnn"):
        raise ValueError("bare pixels are for the preset cd-cnn, with layers=[]")
    if not layers:
        if config.classifier != "cnn" or config.supervised:
            raise ValueError("only the classifier 'cnn' can do without layers")
        return
    if descriptor.bits and [layer.geometry[:5] for layer in layers] != [("cd", 1, 1, 1, 1)]:
        raise ValueError(
            f"{prefix}descriptor.kind={descriptor.kind} takes one layer, with the coder 'cd' and "
            "a pool, span, gap and stride of 1; start from the preset cdv-knn"
        )
    *lower, top = layers
    if any(layer.coder != "rbm" for layer in lower) or (
        top.coder != "rbm" and (config.supervised or (lower and not top.codes_gradient))
    ):
        raise ValueError(
            "only the coder 'rbm' can be stacked or fine-tuned, though 'cd' or 'residual' may "
            "top a stack"
        )
    for depth, layer in enumerate(layers):
        limit = MAX_PROJECTED if layer.codes_gradient else MAX_INPUTS
        if config.inputs(depth) > limit:
            raise ValueError(
                f"{prefix}layers.{depth} would have over {limit} inputs; lower its span or the "
                "codewords below it"
            )
    if top.codes_gradient and top.codewords > MAX_PROJECTED:
        raise ValueError(f"the coder '{top.coder}' takes at most {MAX_PROJECTED} codewords")


def _check_cnn(config: Config) -> None:
    if not (config.descriptor.is_pixels or 0 < config.descriptor.bits <= 16):
        raise ValueError(
            "the classifier 'cnn' reads pixels or codes of at most 16 bits; start from the preset "
            "cd-cnn"
        )
    if not config.images.square:
        raise ValueError("the classifier 'cnn' needs images.square=true")
    if config.layers and config.code_length > MAX_CNN_INPUTS:
        raise ValueError(
            f"the CNN would read over {MAX_CNN_INPUTS} numbers a pixel; lower layers.0.codewords"
        )
