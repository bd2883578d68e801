"""From a layer's sums to its codes (Eq. 2), in one pass."""

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.coding.gpu_kernels import fused
from hbow_tasks.compiled import kernel

f32 = np.float32


def sigmoid(logits: Array) -> Array:
    """Overwrites its argument. The floor keeps products clear of slow subnormal numbers."""
    xp = namespace(logits)
    xp.negative(logits, out=logits)
    xp.minimum(logits, 30, out=logits)
    xp.exp(logits, out=logits)
    logits += 1
    return xp.reciprocal(logits, out=logits)


def probabilities(sums: Array, bias: Array) -> Array:
    """The sigmoid of (rows, units) sums plus a bias. Only float32 takes the fast route."""
    if sums.dtype != f32:
        return sigmoid(sums + bias)
    if not isinstance(sums, np.ndarray):
        return fused("activate")(sums, f32(1), bias)
    return activate(sums, np.ones(len(bias), f32), bias, competition=False)


def compete(codes: Array) -> Array:
    """Give each position's code unit length, so that one codeword's gain is the others' loss."""
    if isinstance(codes, np.ndarray):  # einsum needs no array of squares
        return codes * (1 / (np.sqrt(np.einsum("ij,ij->i", codes, codes)) + 1e-20))[:, None]
    return codes / (namespace(codes).linalg.norm(codes, axis=1, keepdims=True) + 1e-20)


def activate_plainly(sums: Array, scale: Array, bias: Array, competition: bool) -> Array:
    codes = sigmoid(sums.astype(f32) * scale + bias)
    return compete(codes) if competition else codes


def activate(sums: Array, scale: Array, bias: Array, competition: bool) -> Array:
    if not isinstance(sums, np.ndarray):
        codes = fused("activate")(sums, scale, bias)
        return compete(codes) if competition else codes
    codes = np.empty(sums.shape, f32)
    _activate(np.ascontiguousarray(sums), scale, bias, competition, codes)
    return codes


@kernel
def _activate(
    sums: np.ndarray, scale: np.ndarray, bias: np.ndarray, competition: bool, codes: np.ndarray
) -> None:
    for row in range(len(sums)):
        source, code, energy = sums[row], codes[row], f32(1e-30)
        for word in range(len(code)):
            logit = f32(source[word]) * scale[word] + bias[word]
            # exp(-logit) as a power of two: a library call here would stop vectorisation.
            power = min(max(logit * f32(-1.442695), f32(-40)), f32(40))
            whole = np.floor(power)
            part = power - whole
            fraction = f32(1) + part * (
                f32(0.695116) + part * (f32(0.227645) + part * f32(0.077067))
            )
            exponent = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
            code[word] = f32(1) / (f32(1) + fraction * exponent)
            energy += code[word] * code[word]
        if competition:
            shrink = f32(1) / np.sqrt(energy)
            for word in range(len(code)):
                code[word] *= shrink
