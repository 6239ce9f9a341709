"""Machine code for this processor, from LLVM's text. Nothing is kept on disk."""

import ctypes
from collections.abc import Callable
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from selfdual.engines.compiled.tiling import Vectors


class Processor(NamedTuple):
    name: str
    features: str
    is_wide: bool  # whether it has 32 registers of 64 bytes, and not 16 of half that

    def vectors(self, word_bytes: int, is_real: bool) -> Vectors:
        sums = 12 if is_real else 8
        return Vectors((32 << self.is_wide) // word_bytes, sums << self.is_wide)


class Effort(IntEnum):
    HURRIED = 0  # made in a quarter of the time, and several times slower
    WITHIN_NESTS = 1  # as good as any, unless a few short nests can be joined
    ACROSS_NESTS = 2


@cache
def host() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return Processor(llvm.get_host_cpu_name(), features, "+avx512f" in features)


@lru_cache(32)
def compiled(text: str, pointers: int, processor: Processor, effort: Effort) -> Callable[..., None]:
    machine = llvm.Target.from_default_triple().create_target_machine(
        *processor[:2], int(effort), jit=True
    )
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=2 * (effort is Effort.ACROSS_NESTS))
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    if effort is Effort.WITHIN_NESTS:
        passes.add_sroa_pass()
    passes.run(module, builder)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * pointers, *[ctypes.c_int64] * 3)
    function: Any = signature(engine.get_function_address("run"))
    function.engine = engine  # which owns the code
    return function  # type: ignore[no-any-return]
