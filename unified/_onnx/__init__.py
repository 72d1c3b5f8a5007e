"""Export to ONNX, such that ONNX Runtime computes what the graph does."""

from unified._errors import BackendError
from unified._files.places import Options, Path, Place
from unified._interface.graph import Graph


def export(graph: Graph, path: Path, storage_options: Options = None) -> None:
    """Write `graph` as a model. If that fails, an old file stays whole."""
    place = Place("to_onnx", path, storage_options)
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise BackendError(
            'to_onnx: it needs the package onnx. Run: pip install "unified-tensor[onnx]"'
        ) from error
    from unified._onnx.model import as_model

    content = as_model(graph).SerializeToString()
    with place.replacing() as file:
        file.write(content)
