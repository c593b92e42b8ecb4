"""How numba compiles kernels and their helpers, in about half of its usual time.

Left to itself, it optimises each helper fully and makes machine code of it, though only inlined copies ever run. It
unrolls loops whose bodies are already sixteen lanes wide, optimises each kernel's wrapper, which only calls into
Python, and counts references to every array.
"""

import gc
from typing import Any

import llvmlite.binding as llvm
from numba.core import config, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.compiler_machinery import AnalysisPass, register_pass
from numba.core.typed_passes import IRLegalization, NopythonRewrites

_VIEWING = "getattr", "static_getitem", "build_tuple", "exhaust_iter", "getiter", "iternext", "pair_first", "cast"


class _Kernel(JITCodeLibrary):
    def _passes(self, level: int) -> Any:
        options = llvm.create_pipeline_tuning_options(min(level, config.OPT))
        options.loop_vectorization = options.loop_interleaving = True
        options.loop_unrolling = options.slp_vectorization = False
        return llvm.create_pass_builder(self._codegen._tm, options)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions if module.name == "wrapper" else ():
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions if module.name != "wrapper" else ():
            if not function.is_declaration:
                builder = self._passes(1)
                builder.getFunctionPassManager().run(function, builder)

    def _optimize_final_module(self) -> None:
        # Level 0 inlines the helpers. Reference counts that then cancel must go before loops can be vectorised.
        for level in 0, 2:
            builder = self._passes(level)
            passes = builder.getModulePassManager()
            passes.add_instruction_combine_pass()
            passes.add_jump_threading_pass()
            passes.add_refprune_pass()
            passes.run(self._final_module, builder)


class _Helper(_Kernel):
    def _optimize_final_module(self) -> None:
        """Keep the functions for kernels to link, and leave none to make machine code of."""
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


@register_pass(mutates_CFG=False, analysis_only=True)
class _Borrow(AnalysisPass):
    """A function that makes no array, and returns none, need not count references: its caller holds them all."""

    _name = "rtbss_borrow"

    def __init__(self) -> None:
        AnalysisPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        def counted(kind: Any) -> bool:
            return state.targetctx.data_model_manager[kind].contains_nrt_meminfo()

        def makes(target: Any, value: Any) -> bool:
            if not isinstance(value, ir.Expr) or not counted(state.typemap[target.name]):
                return False
            if value.op == "call":
                called = getattr(state.typemap[value.func.name], "typing_key", None)
                return getattr(called, "__name__", called) not in ("array.reshape", "array_scratch")
            return counted(state.typemap[value.index.name]) if value.op == "getitem" else value.op not in _VIEWING

        assignments = (one for block in state.func_ir.blocks.values() for one in block.find_insts(ir.Assign))
        if not counted(state.return_type) and not any(makes(one.target, one.value) for one in assignments):
            # numba's own subroutines are made from this context too, and still count: they need the runtime.
            state.targetctx = state.targetctx.subtarget(enable_nrt=False, nrt=state.targetctx.nrt)
        return False


class Pipeline(Compiler):
    def compile_extra(self, function: Any) -> Any:
        """The cycle collector waits meanwhile: it would search the compiler's many objects again and again."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()

    def define_pipelines(self) -> Any:
        state, passes = self.state, DefaultPassBuilder.define_nopython_pipeline(self.state)
        library = _Helper if state.flags.no_cpython_wrapper else _Kernel
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        # Kernels do no arithmetic on whole arrays, which is all that these rewrites speed up.
        passes.passes = [entry for entry in passes.passes if entry[0] is not NopythonRewrites]
        passes.add_pass_after(_Borrow, IRLegalization)
        passes.finalize()
        return [passes]
