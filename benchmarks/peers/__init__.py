"""hbow's speed beside its peers: `make bench DATA=SCENES15`."""

import os

# Before numpy loads: either would hold both sides to another processor's kernels.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
