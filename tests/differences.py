import numpy as np


def finite_differences(objective, arrays, step=1e-6):
    """The gradient of `objective()` by each element of `arrays`, which it reads."""
    slopes = [np.zeros(array.shape) for array in arrays]
    for array, slope in zip(arrays, slopes, strict=True):
        for index in np.ndindex(array.shape):
            middle = array[index]
            array[index] = middle + step
            above = objective()
            array[index] = middle - step
            slope[index] = (above - objective()) / (2 * step)
            array[index] = middle
    return slopes
