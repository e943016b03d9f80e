"""The decorators that turn annotated Python into machine code.

Annotations are the machine types, so each function compiles once, on first use. Only an `entry` can be
called from Python, and only entries are cached. Large entries call each other by address (`call`), which
keeps each from being compiled again inside the other.
"""

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast, get_type_hints

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_builtin
from numba.core.registry import CPUDispatcher
from numba.core.typing.templates import ConcreteTemplate, infer_global

from tidegate.kernel.language.cache import cache_folder
from tidegate.kernel.language.pointers import numba_type

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: replay must be bit-exact. No runtime: kernels never allocate Python or NumPy objects.
_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "boundscheck": False}


class KernelOnlyError(RuntimeError):
    """A primitive was called from plain Python."""


def _signature(function: Callable[..., Any]) -> Any:
    hints = get_type_hints(function)
    return numba_type(hints.pop("return"))(*map(numba_type, hints.values()))


class _Annotated(CPUDispatcher):  # type: ignore[misc]
    """Compiles for its annotations alone, where Numba would compile again for each literal argument."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        if not self.overloads:
            self.compile(_signature(self.py_func))
            self.disable_compile()
        return super().get_call_template(arguments, keywords)

    def __call__(self, *arguments: Any) -> None:
        raise KernelOnlyError


def _compiled(function: Function, *, forceinline: bool) -> Function:
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": forceinline}
    return cast(Function, _Annotated(function, targetoptions=options))


def kernel(function: Function) -> Function:
    """A function that kernels call."""
    return _compiled(function, forceinline=False)


def inline(function: Function) -> Function:
    """A function that kernels call, always merged into its caller."""
    return _compiled(function, forceinline=True)


def primitive(emit: Callable[..., ir.Value | None]) -> Callable[[Function], Function]:
    """Gives an annotated stub the LLVM IR that `emit(builder, *arguments)` builds.

    A tuple result is returned by `emit` as a Python tuple of values.
    """

    def define(stub: Function) -> Function:
        signature = _signature(stub)
        template = type(stub.__name__, (ConcreteTemplate,), {"key": stub, "cases": [signature]})
        infer_global(stub, types.Function(template))

        def lower(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
            result = emit(builder, *arguments)
            if signature.return_type is types.none:
                return context.get_dummy_value()
            if isinstance(result, tuple):
                return context.make_tuple(builder, signature.return_type, result)
            return result

        lower_builtin(stub, types.VarArg(types.Any))(lower)
        return stub

    return define


def call_named(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emits a call to an LLVM intrinsic or a C function of this process."""
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


class Entry(Generic[Arguments, Result]):
    """A kernel with a C address. Calling it from Python releases the GIL."""

    every: ClassVar[list["Entry[..., Any]"]] = []
    # The command line swaps this for a progress display.
    compiling: ClassVar[Callable[[str], AbstractContextManager[object]]] = nullcontext

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self._function = function
        self.name = function.__name__
        Entry.every.append(self)

    @cached_property
    def _code(self) -> Any:
        signature = _signature(self._function)
        code = CFunc(self._function, (signature.args, signature.return_type), locals={}, options=_OPTIONS)
        folder = cache_folder(self._function.__module__) / self.name
        with global_compiler_lock:
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                code.enable_caching()
            finally:
                numba.config.CACHE_DIR = usual
            with nullcontext() if any(folder.rglob("*.nbc")) else Entry.compiling(self.name):
                code.compile()
        return code

    @property
    def address(self) -> int:
        return int(self._code.address)

    @cached_property
    def _from_python(self) -> Any:
        signature = _signature(self._function)
        kinds = {types.float64: ctypes.c_double, types.none: None, types.boolean: ctypes.c_bool}
        shape = [kinds.get(kind, ctypes.c_int64) for kind in (signature.return_type, *signature.args)]
        return ctypes.CFUNCTYPE(*shape)(self.address)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return cast(Result, self._from_python(*arguments))


def entry(function: Callable[Arguments, Result]) -> Entry[Arguments, Result]:
    """A kernel that Python calls, or that other kernels call by address."""
    return Entry(function)
