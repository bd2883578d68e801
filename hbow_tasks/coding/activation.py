"""From a layer's sums to its codes (Eq. 2), in one pass."""

import numpy as np

from hbow_tasks.backend import Array, namespace
from hbow_tasks.coding.gpu_kernels import fused
from hbow_tasks.compiled import kernel, larger
from hbow_tasks.pooling import max_into

f32 = np.float32
TO_POWER = f32(-1.442695)  # exp(-logit) is 2 to this times the logit
CHORD = f32(0.043)  # a straight line between powers of two runs this many octaves high on average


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


def rough_sigmoid(logits: np.ndarray) -> np.ndarray:
    """Right to 3%: its exponential runs straight from each power of two to the next."""
    whole, part = np.divmod((logits * TO_POWER - CHORD).clip(-40, 40), 1)
    return np.asarray(1 / (1 + (1 + part) * 2**whole))


def activate_plainly(
    sums: Array, scale: Array, bias: Array, competition: bool, rough: bool = False
) -> Array:
    codes = (rough_sigmoid if rough else sigmoid)(sums.astype(f32) * scale + bias)
    return compete(codes) if competition else codes


def activate(
    sums: Array, scale: Array, bias: Array, competition: bool, rough: bool = False
) -> Array:
    if not isinstance(sums, np.ndarray):
        codes = fused("activate_roughly" if rough else "activate")(sums, scale, bias)
        return compete(codes) if competition else codes
    codes = np.empty(sums.shape, f32)
    _activate(np.ascontiguousarray(sums), *powers(scale, bias, rough), rough, competition, codes)
    return codes


def max_of_codes_into(
    pooled: Array, cells: Array, sums: Array, scale: Array, bias: Array, rough: bool
) -> None:
    """Raise pooled[cells[i]] to the unit-length code of sums[i], for each row i."""
    if isinstance(sums, np.ndarray):
        max_of_powers_into(
            pooled, cells, np.ascontiguousarray(sums), *powers(scale, bias, rough), rough
        )
    else:
        max_into(pooled, cells, activate(sums, scale, bias, True, rough))


def powers(scale: np.ndarray, bias: np.ndarray, rough: bool) -> tuple[np.ndarray, np.ndarray]:
    """From sums to powers of two or, if rough, straight to the bits of their float32."""
    if not rough:
        return scale * TO_POWER, bias * TO_POWER
    return scale * (TO_POWER * 2**23), (bias * TO_POWER + (127 - CHORD)) * 2**23


@kernel
def _activate(
    sums: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    rough: bool,
    competition: bool,
    codes: np.ndarray,
) -> None:
    for row in range(len(sums)):
        code = codes[row]
        shrink = _code(sums[row], scale, bias, rough, code)
        if competition:
            for word in range(len(code)):
                code[word] *= shrink


@kernel
def max_of_powers_into(
    pooled: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    rough: bool,
) -> None:
    code = np.empty(len(bias), f32)  # one row at a time never leaves the first cache
    for row in range(len(sums)):
        best, shrink = pooled[cells[row]], _code(sums[row], scale, bias, rough, code)
        for word in range(len(code)):
            best[word] = larger(best[word], code[word] * shrink)


@kernel
def _code(
    sums: np.ndarray, scale: np.ndarray, bias: np.ndarray, rough: bool, code: np.ndarray
) -> np.float32:
    """Fill `code`, and return one over its length."""
    energy = f32(1e-30)
    if rough:
        for word in range(len(code)):
            bits = larger(f32(sums[word]) * scale[word] + bias[word], f32(87 << 23))
            value = f32(1) / (f32(1) + np.int32(min(bits, f32(167 << 23))).view(np.float32))
            code[word] = value
            energy += value * value
        return f32(1) / np.sqrt(energy)
    for word in range(len(code)):
        # A library call for the power would stop vectorisation.
        power = min(larger(f32(sums[word]) * scale[word] + bias[word], f32(-40)), f32(40))
        whole = np.floor(power)
        part = power - whole
        fraction = f32(1) + part * (f32(0.695116) + part * (f32(0.227645) + part * f32(0.077067)))
        exponent = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
        value = f32(1) / (f32(1) + fraction * exponent)
        code[word] = value
        energy += value * value
    return f32(1) / np.sqrt(energy)
