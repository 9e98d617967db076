"""Loads the extension, which must come before any other import of it."""

import os

# OpenMP's runtime reads its settings as it loads with the extension; no one else need see these.
# Its threads spin for milliseconds while they wait, which is ruinous beside other busy programs.
# Told to bind them, it would confine the importing thread, and all that it starts, to one core.
_BINDINGS = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")
_hidden = {name: os.environ.pop(name) for name in _BINDINGS if name in os.environ}
_sets_spins = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
if _sets_spins:
    os.environ["GOMP_SPINCOUNT"] = "4000"
try:
    from . import _native
finally:
    os.environ.update(_hidden)
    if _sets_spins:
        del os.environ["GOMP_SPINCOUNT"]

VERSION = _native.VERSION
