"""The host's processor, and turning LLVM's text into code that runs on it."""

import ctypes
import os
import threading
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding

from .assembly import Function, Routine

# LLVM is not for two threads at once, and a fork must not catch one of them inside it.
_lock = threading.RLock()
_loaded_routines: dict[str, int] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Processor(NamedTuple):
    """What the generated code may count on."""

    name: str
    features: str
    vector_bytes: int
    vector_registers: int
    has_fma: bool
    is_x86: bool = False


@cache
def processor() -> Processor:
    """Return the processor that this process runs on."""
    with _lock:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        name, has = binding.get_host_cpu_name(), binding.get_host_cpu_features()
        is_x86 = binding.get_process_triple().startswith("x86")
    width = 64 if has.get("avx512f") else 32 if has.get("avx2") else 16
    registers = 16 if is_x86 and width < 64 else 32
    return Processor(
        name, has.flatten(), width, registers, bool(has.get("fma")) or not is_x86, is_x86
    )


def module_text(functions: Sequence[Function]) -> str:
    """Return some functions as one module, with declarations of all else that they call."""
    declarations = {name: x for f in functions for name, x in f.declarations.items()}
    for function in functions:
        declarations.pop(function.name, None)
    bits = 8 * processor().vector_bytes
    # Without the alignment, a spilled vector may straddle two cache lines.
    attributes = f'nounwind alignstack={bits // 8} "stackrealign" '
    attributes += f'"min-legal-vector-width"="{bits}" "prefer-vector-width"="{bits}"'
    parts = [*map(str, functions), "\n".join(declarations.values())]
    return "\n\n".join([*parts, f"attributes #0 = {{ {attributes} }}\n"])


class Code:
    """The machine code of some functions. It is freed with this object."""

    def __init__(self, functions: Sequence[Function]) -> None:
        with _lock:
            _load_routines([x for f in functions for x in f.routines.values()])
            for name in {x for f in functions for x in f.declarations if x.startswith("Py")}:
                address = ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value
                binding.add_symbol(name, address)
            self._engine, self._context = _compiled(module_text(functions))
        self._release = weakref.finalize(self, _free, self._engine, self._context)
        self._release.atexit = False  # another thread may still be running it

    def address(self, name: str) -> int:
        """Return where one of the functions starts."""
        with _lock:
            return int(self._engine.get_function_address(name))

    def keep_for_good(self) -> None:
        """Never free the code, not even when Python exits."""
        self._release.detach()
        self._engine.detach()
        self._context.detach()


def routine_address(routine: Routine) -> int:
    """Return where a shared routine starts, compiling it if need be."""
    with _lock:
        _load_routines([routine])
    return _loaded_routines[routine.name]


def _load_routines(routines: Sequence[Routine]) -> None:
    """Compile those that this process lacks, and those that they call, as one module."""
    functions: dict[str, Function] = {}
    waiting = list(routines)
    while waiting:
        routine = waiting.pop()
        if routine.name not in _loaded_routines and routine.name not in functions:
            function = functions[routine.name] = routine.written()
            waiting += function.routines.values()
            function.routines.clear()
    if functions:
        code = Code(list(functions.values()))
        addresses = {name: code.address(name) for name in functions}
        code.keep_for_good()
        for name, address in addresses.items():
            binding.add_symbol(name, address)
        _loaded_routines.update(addresses)


def _compiled(text: str) -> tuple[Any, Any]:
    host = processor()
    context = binding.create_context()  # its own, or types and constants would pile up for good
    module = binding.parse_assembly(text, context)
    module.triple = binding.get_process_triple()
    target = binding.Target.from_triple(module.triple)
    machine = target.create_target_machine(host.name, host.features, opt=2, jit=True)
    module.data_layout = str(machine.target_data)
    # The text is vectorised and free of repeats already, so one pass is enough: variables to
    # registers. LLVM's usual pipeline would triple the time of a first call.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine, context


def _free(engine: Any, context: Any) -> None:
    with _lock:
        engine.close()
        context.close()
