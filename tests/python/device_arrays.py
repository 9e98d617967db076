"""Device arrays in and out, on a real GPU. It needs NumPy and CuPy, and uses PyTorch if present.

PYTHONPATH=BUILD/python python3 tests/python/device_arrays.py -v
"""

import gc
import importlib.util
import tempfile
import unittest
from pathlib import Path

import cupy
import numpy as np
from numpy.testing import assert_array_equal

import pagewood

ROWS = 3000
RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(ROWS, 40)).astype(np.float16).astype(np.float32)
Y = X[:, :5].sum(axis=1)
X[RANDOM.random(ROWS) < 0.2, 1] = np.nan
X[RANDOM.random(ROWS) < 0.98, 2] = np.nan
RARE = np.where(RANDOM.random(X.shape) < 0.1, X, np.nan)
ON_GPU = {"device": "cuda", "page_rows": 1024}


def values(data):
    return np.vstack([page.to_numpy() for page in data.pages()])


def to_host(array):
    return cupy.from_dlpack(array).get()


def model_bytes(data):
    with tempfile.TemporaryDirectory() as folder:
        pagewood.train({"max_depth": 4}, data, rounds=3, path=Path(folder, "model.json"))
        return Path(folder, "model.json").read_bytes()


class InterfaceOnly:
    """As Numba's arrays are."""

    def __init__(self, array, **more):
        self.array = array
        self.shape = array.shape
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | more


class WithCuPy(unittest.TestCase):
    def test_layouts_and_types(self):
        x = cupy.asarray(X)
        forms = {
            "compact": x,
            "fortran": cupy.asarray(np.asfortranarray(X)),
            "float16": cupy.asarray(X.astype(np.float16)),
            "float64": cupy.asarray(X.astype(np.float64)),
            "strided": cupy.asarray(np.repeat(X, 2, axis=1))[:, 1::2],
            "interface": InterfaceOnly(x),
            "masked": InterfaceOnly(cupy.asarray(np.nan_to_num(X)), mask=cupy.asarray(X == X)),
        }
        for name, form in forms.items():
            with self.subTest(name):
                data = pagewood.ingest((form, cupy.asarray(Y)), page_rows=1024)
                assert_array_equal(values(data), X)
                assert_array_equal(data.field("label"), Y)

    def test_a_generator_gives_the_model_of_the_host(self):
        parts = (slice(at, at + 700) for at in range(0, ROWS, 700))
        data = pagewood.ingest(((cupy.asarray(X[part]), Y[part]) for part in parts), **ON_GPU)
        assert model_bytes(data) == model_bytes(pagewood.ingest((X, Y)))

    def test_prediction(self):
        model = pagewood.train({}, (X, Y), rounds=3)
        assert_array_equal(model.predict(cupy.asarray(X), device="cuda"), model.predict(X))
        assert_array_equal(model.predict(cupy.asarray(X)), model.predict(X))

    def test_a_stream_is_waited_for(self):
        source, large = cupy.asarray(X), cupy.zeros(1 << 26, np.float32)
        x = cupy.zeros(X.shape, np.float32)
        engine = pagewood.Engine(device="cuda")
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True):
            for _ in range(2000):
                large += 1
            x[...] = source
            assert_array_equal(values(pagewood.ingest(x, engine=engine)), X)

    def test_csr(self):
        rows, columns = np.nonzero(~np.isnan(RARE))
        offsets = np.searchsorted(rows, np.arange(ROWS + 1)).astype(np.int32)
        arrays = RARE[rows, columns], columns.astype(np.int32), offsets
        sparse = importlib.import_module("cupyx.scipy.sparse")
        matrix = sparse.csr_matrix(tuple(map(cupy.asarray, arrays)), RARE.shape)
        assert_array_equal(values(pagewood.ingest(matrix)), RARE)

    def test_pages_are_those_of_the_host(self):
        for x in (X, RARE):
            data = pagewood.ingest((x, Y), **ON_GPU)
            for there, here in zip(data.pages(on_device=True), data.pages(), strict=True):
                assert (there.offsets is None) == (x is X)
                for name in ["labels", "values"] + ([] if x is X else ["offsets", "indices"]):
                    assert_array_equal(to_host(getattr(there, name)), getattr(here, name))
            passes = data.pages("ellpack", on_device=True), data.pages("ellpack")
            for there, here in zip(*passes, strict=True):
                for stripe, expected in zip(there.stripes(), here.stripes(), strict=True):
                    for part, wanted in zip(
                        vars(stripe).values(), vars(expected).values(), strict=True
                    ):
                        found = to_host(part) if isinstance(part, pagewood.DeviceArray) else part
                        assert_array_equal(found, wanted)

    def test_a_view_is_no_copy_and_keeps_its_page(self):
        with pagewood.ingest((X, Y), **ON_GPU) as data:
            arrays = [page.values for page in data.pages(on_device=True)]
        views = list(map(cupy.from_dlpack, arrays))
        assert views[0].data.ptr == arrays[0].__cuda_array_interface__["data"][0]
        engine = data.engine
        held = engine.stats()["used_bytes"]
        del data, arrays
        gc.collect()
        list(pagewood.ingest(np.ones_like(X), **ON_GPU).pages(on_device=True))
        assert_array_equal(np.vstack([view.get() for view in views]), X)
        del views
        gc.collect()
        assert engine.stats()["used_bytes"] < held

    def test_pages_go_back_in(self):
        pages = pagewood.ingest((X, Y), **ON_GPU).pages(on_device=True)
        again = pagewood.ingest((page.values, page.labels) for page in pages)
        assert_array_equal(values(again), X)


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class WithPyTorch(unittest.TestCase):
    def test_in(self):
        torch = importlib.import_module("torch")
        for kind in (torch.float32, torch.bfloat16):
            x = torch.from_numpy(X).cuda().to(kind)
            data = pagewood.ingest((x.T.contiguous().T, torch.from_numpy(Y).cuda()))
            assert_array_equal(values(data), x.float().cpu().numpy())
            assert_array_equal(data.field("label"), Y)

    def test_out(self):
        torch = importlib.import_module("torch")
        pages = pagewood.ingest((X, Y), **ON_GPU).pages(on_device=True)
        tensors = [torch.from_dlpack(page.values) for page in pages]
        assert_array_equal(torch.cat(tensors).cpu().numpy(), X)


if __name__ == "__main__":
    unittest.main()
