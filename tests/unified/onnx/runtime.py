"""Running an exported graph in ONNX Runtime, on arrays as NumPy has them."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import unified as un

FAILURE = (Fail, InvalidArgument, RuntimeException)


class Exported:
    """One file, loaded with ONNX Runtime's default optimisations. Calling it gives a list."""

    def __init__(self, graph):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            graph.to_onnx(path)
            self.model = onnx.load(path)
            self.session = onnxruntime.InferenceSession(path, options)
        onnx.checker.check_model(self.model, full_check=True)
        self.graph = graph

    def __call__(self, *arrays):
        inputs = zip(self.graph.inputs, map(np.asarray, arrays), strict=True)
        feed = {spec.name: _as_pairs(np.array(x, spec.dtype, order="C")) for spec, x in inputs}
        outputs = zip(self.graph.outputs, self.session.run(None, feed), strict=True)
        return [y.view(spec.dtype)[..., 0] if spec.dtype.kind == "c" else y for spec, y in outputs]


def _as_pairs(x):
    return np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x


def spec(*shape, dtype="float64", name=None):
    return un.TensorSpec(shape, dtype, name)


def exported(fn, *specs):
    return Exported(un.make_graph(fn, *specs))


def assert_close(actual, expected, tolerance=1e-12):
    """Compare lists of arrays, relative to the largest element of each or 1."""
    for x, y in zip(actual, map(np.asarray, expected), strict=True):
        scale = np.abs(y[np.isfinite(y)]).max(initial=1)
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * scale, strict=True)
