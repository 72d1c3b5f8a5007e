"""Write a file for `kept/` with every op that none there holds yet.

    python -m tests.unified.files.keep_new_ops version1

Beside it goes an .npz with its inputs, and its outputs as NumPy and SciPy compute them. The files
in `kept/` stand for those that users have: never change one. Add another for a new op or version.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

import unified as un
from tests.unified.files import support
from tests.unified.files.support import RawFile, all_nodes
from unified._interface.definitions import DEFINITIONS
from unified._primitives.custom import CustomOp
from unified._primitives.markers import ASSIGN, SHARD
from unified._tensor.dispatch import apply_many
from unified.conformance import _fillers, _samples
from unified.conformance._records import RECORDS

KEPT = Path(__file__).with_name("kept")


def ops_not_kept():
    graphs = [un.load_graph(file) for file in KEPT.glob("*.safetensors")]
    kept = {node.op for graph in graphs for node in all_nodes(graph)}
    return [x for x, op in DEFINITIONS.items() if x not in kept and not isinstance(op, CustomOp)]


def _assigned(x):
    return apply_many(ASSIGN, x + 1, x)[0] * 2


def _row_numbers(x):
    return un.arange(x.shape[0]) * x.shape[0] + un.astype(x[2, 0] > 0, "int64")


def _checkpointed(x):
    return un.grad(lambda x: un.sum(un.checkpoint(un.sin)(x)))(x)


# For the ops without a conformance record: a function of a batch that uses each, and its reference.
_BY_HAND = {
    ("size", "iota", "check_size"): (_row_numbers, lambda x: np.arange(4) * 4 + (x[2, 0] > 0)),
    ("assign",): (_assigned, lambda x: (x + 1) * 2),
    ("barrier",): (_checkpointed, np.cos),
    ("to_device",): (lambda x: x.to_device("cpu:0"), np.copy),
    ("shard",): (lambda x: apply_many(SHARD, x, axis=0)[0], np.copy),
    ("identity",): (lambda x: x, np.copy),
    ("custom_gradient",): (
        lambda x: support.model(x)["y"],
        lambda x: support.model_in_numpy(x)["y"],
    ),
}


def _calls(op):
    """Yield the function, the specs, the inputs and the expected output of calls that use an op."""
    record = RECORDS[op]
    dtype = un.float64 if un.float64 in record.dtypes else record.dtypes[-1]
    for variant, shape in product([1, 2, 0, 3], [(2, 3), (3, 3)]):
        fill = _fillers.smooth if dtype.kind == "f" else _fillers.ordinary
        source = _samples.Planned(dtype, shape, fill, variant)
        is_smooth = record.smooth is not None and dtype.kind == "f"
        example = _samples.smooth_example(record, source) if is_smooth else record.sample(source)
        expected = np.asarray(example.call(record.reference, example.arrays))

        def fn(*inputs, example=example):
            return example.call(record.function, inputs)

        uses_op = any(node.op == op for node in un.make_graph(fn, *example.arrays).nodes)
        if uses_op and example.arrays and expected.size and np.isfinite(expected).all():
            yield fn, example.arrays, example.arrays, expected


def main(name):
    ops = ops_not_kept()
    calls = {op: next(_calls(op)) for op in ops if op in RECORDS}
    x, named = support.batch(4), support.spec("batch", 3)
    for held, (fn, reference) in _BY_HAND.items():
        if set(held) & set(ops):
            calls[held[0]] = fn, [named], [x], reference(x)

    def every_op(inputs):
        results = {}
        for op, (fn, *_) in calls.items():
            with un.name_scope(op):
                results[op] = fn(*inputs[op])
        return results

    graph = un.make_graph(every_op, {op: list(call[1]) for op, call in calls.items()})
    arrays = {f"expected.{op}": call[3] for op, call in calls.items()}
    for op, call in calls.items():
        arrays |= {f"inputs.{op}.{index}": array for index, array in enumerate(call[2])}

    file = KEPT / f"{name}.safetensors"
    file.touch(exist_ok=False)
    graph.save(file)
    raw = RawFile(file.read_bytes())
    for source in raw.structure["sources"]:
        source[0] = Path(source[0]).name  # no folder of the machine that wrote it
    file.write_bytes(raw.packed())
    np.savez_compressed(file.with_suffix(".npz"), **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
