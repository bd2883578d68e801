"""VLFeat's dense SIFT, from the shared library of Debian's libvlfeat-dev."""

import ctypes
from ctypes import POINTER, byref, c_double, c_float, c_int, c_void_p
from ctypes.util import find_library

import numpy as np


class _Geometry(ctypes.Structure):
    _fields_ = [(name, c_int) for name in ("orientations", "across", "down", "width", "height")]


class _Filter(ctypes.Structure):
    """The start of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = [
        ("sizes_steps_and_bounds", c_int * 8),
        ("geometry", _Geometry),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("count", c_int),
        ("length", c_int),
        ("frames", c_void_p),
        ("descriptors", POINTER(c_float)),
    ]


class DenseSift:
    """16-pixel patches with the flat window. Its buffers are kept from image to image."""

    def __init__(self, side: int, step: int) -> None:
        if not (name := find_library("vl")):
            raise SystemExit("The benchmark needs VLFeat: apt-get install libvlfeat-dev")
        self.library = ctypes.CDLL(name)
        self.library.vl_dsift_new_basic.restype = POINTER(_Filter)
        self.filter = self.library.vl_dsift_new_basic(side, side, step, 4).contents
        self.filter.flat_window = 1

    def __call__(self, grey: np.ndarray) -> np.ndarray:
        self.library.vl_dsift_process(byref(self.filter), grey.ctypes.data_as(c_void_p))
        return np.ctypeslib.as_array(self.filter.descriptors, (self.filter.count, 128))
