"""The decorators that turn annotated Python into machine code.

Annotations are the machine types, so each function compiles once, on first use. Only an `entry` can be
called from Python, and only entries are cached. Large entries call each other by address (`call`), which
keeps each from being compiled again inside the other.
"""

import ctypes
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from types import FunctionType
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast, get_type_hints

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import ConcreteTemplate, infer_global

from tidegate.kernel.language.cache import cache_file, read_cached, write_cached
from tidegate.kernel.language.loops import lean_range
from tidegate.kernel.language.pointers import numba_type

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: replay must be bit-exact. No runtime: kernels never allocate Python or NumPy objects.
_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "_nrt": False,
    "boundscheck": False,
    "no_rewrites": True,
}


class KernelOnlyError(RuntimeError):
    """A primitive was called from plain Python."""


def _signature(function: Callable[..., Any]) -> Any:
    hints = get_type_hints(function)
    return numba_type(hints.pop("return"))(*map(numba_type, hints.values()))


def _with_lean_loops(function: Callable[..., Any]) -> Callable[..., Any]:
    names = tuple("lean_range" if name == "range" else name for name in function.__code__.co_names)
    code, scope = function.__code__.replace(co_names=names), function.__globals__ | {"lean_range": lean_range}
    return FunctionType(code, scope, closure=function.__closure__)


class _Draft(JITCodeLibrary):  # type: ignore[misc]
    """A function's IR, left as it is until an entry takes it in.

    Numba would optimise it and generate machine code for it, and then do both again in every caller.
    """

    attributes: tuple[str, ...] = ()

    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            for attribute in () if function.is_declaration else self.attributes:
                function.attributes.add(attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _register(function: Function, lower: Callable[..., Any]) -> Function:
    """Lets kernels call a function. Its arguments are converted to the annotated types."""
    template = type(
        function.__name__, (ConcreteTemplate,), {"key": function, "cases": [_signature(function)]}
    )
    infer_global(function, types.Function(template))
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def _compiled(function: Function, *attributes: str) -> Function:
    @cache
    def compiled() -> Any:
        flags, signature = Flags(), _signature(function)
        cpu_target.options.parse_as_flags(flags, _OPTIONS)
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        draft = _Draft(cpu_target.target_context.codegen(), function.__name__)
        draft.attributes = attributes
        contexts = cpu_target.typing_context, cpu_target.target_context
        return compile_extra(
            *contexts, _with_lean_loops(function), signature.args, signature.return_type, flags, {}, draft
        )

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        context.add_linking_libs([compiled().library])
        callee = context.declare_function(builder.module, compiled().fndesc)
        # Kernels never raise, so the status of Numba's calling convention is not looked at.
        with builder.goto_entry_block():
            result, exception = (builder.alloca(part.type.pointee) for part in callee.args[:2])
        flattened = context.get_arg_packer(signature.args).as_arguments(builder, arguments)
        builder.call(callee, [result, exception, *flattened])
        return context.get_returned_value(builder, signature.return_type, builder.load(result))

    return _register(function, lower)


def kernel(function: Function) -> Function:
    """A function that kernels call."""
    return _compiled(function)


def inline(function: Function) -> Function:
    """A function that kernels call, always merged into its caller."""
    return _compiled(function, "alwaysinline")


def branchy(function: Function) -> Function:
    """A function whose inner loops mostly run once or twice, so that unrolling them only costs time."""
    return _compiled(function, "optsize", "noinline")


def primitive(emit: Callable[..., ir.Value | None]) -> Callable[[Function], Function]:
    """Gives an annotated stub the LLVM IR that `emit(builder, *arguments)` builds.

    A tuple result is returned by `emit` as a Python tuple of values.
    """

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        result = emit(builder, *arguments)
        if signature.return_type is types.none:
            return context.get_dummy_value()
        if isinstance(result, tuple):
            return context.make_tuple(builder, signature.return_type, result)
        return result

    return lambda stub: _register(stub, lower)


def call_named(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emits a call to an LLVM intrinsic or a C function of this process."""
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


class Entry(Generic[Arguments, Result]):
    """A kernel with a C address. Calling it from Python releases the GIL."""

    # The command line swaps this for a progress display.
    compiling: ClassVar[Callable[[str], AbstractContextManager[object]]] = nullcontext

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self._function = function
        self.name = function.__name__

    @cached_property
    def address(self) -> int:
        with global_compiler_lock:
            codegen = cpu_target.target_context.codegen()
            # Numba's own cache would first load all of its NumPy support, which takes half a second.
            file = cache_file(self._function, (numba.__version__, sys.version, codegen.magic_tuple()))
            if cached := read_cached(file):
                symbol, code = cached
                self._library = codegen.unserialize_library((self.name, "object", code))
            else:
                with Entry.compiling(self.name):
                    symbol, self._library = self._compile()
                write_cached(file, symbol, self._library.serialize_using_object_code()[2])
            return int(self._library.get_pointer_to_function(symbol))

    def _compile(self) -> tuple[str, Any]:
        signature = _signature(self._function)
        made = CFunc(_with_lean_loops(self._function), (signature.args, signature.return_type), {}, _OPTIONS)
        made.compile()
        return made.native_name, made._library

    @cached_property
    def _from_python(self) -> Any:
        signature = _signature(self._function)
        kinds = {types.float64: ctypes.c_double, types.none: None, types.boolean: ctypes.c_bool}
        shape: list[Any] = [
            kinds.get(kind, ctypes.c_int64) for kind in (signature.return_type, *signature.args)
        ]
        return ctypes.CFUNCTYPE(*shape)(self.address)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return cast(Result, self._from_python(*arguments))


def entry(function: Callable[Arguments, Result]) -> Entry[Arguments, Result]:
    """A kernel that Python calls, or that other kernels call by address."""
    return Entry(function)
