"""Loads the extension, which must come before any other import of it."""

import os

# OpenMP's threads spin for milliseconds while they wait, which is ruinous beside other busy
# programs. Its runtime reads this as it loads with the extension; no one else need see it.
_sets_spins = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
if _sets_spins:
    os.environ["GOMP_SPINCOUNT"] = "4000"
try:
    from . import _native
finally:
    if _sets_spins:
        del os.environ["GOMP_SPINCOUNT"]

VERSION = _native.VERSION
