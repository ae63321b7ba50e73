"""Loads kernels from the disk without starting numba's compiler, which costs 0.6 s and 75 MB."""

import sys
from functools import cache, partial
from importlib import import_module
from typing import Any

from llvmlite import binding
from numba.core import caching
from numba.core.runtime import _nrt_python

_BLAS = "scipy.linalg.cython_blas"


@cache
def _offer_runtime() -> None:
    """Machine code finds numba's allocator by these names."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@cache
def _spare_blas() -> None:
    """Where scipy is installed, numba loads its linear algebra just to see that it can. That is 20 MB."""
    if _BLAS not in sys.modules:
        sys.modules[_BLAS] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS]


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        """The folder is named for the source already, so where that is installed does not matter."""
        return "code"


class _MachineCode(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)

    def rebuild(self, target_context: Any, payload: Any) -> Any:
        """A kernel's bitcode is parsed only if a new kernel is compiled against it."""
        (name, kind, (machine_code, bitcode)), function, *rest = payload
        stub = binding.parse_assembly(f'define void @"{function.llvm_cpython_wrapper_name}"() {{ ret void }}')
        library = (name, kind, (machine_code, stub.as_bitcode()))
        result = super().rebuild(target_context, (library, function, *rest))
        result.library._get_module_for_linking = cache(partial(binding.parse_bitcode, bitcode))
        return result


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """numba's own cache, with less done on a hit."""

    _impl_class = _MachineCode

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled kernel, or None."""
        _offer_runtime()
        if (result := self._load_overload(sig, target_context)) is None:
            _spare_blas()
            target_context.refresh()
        return result
