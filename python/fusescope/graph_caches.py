"""Has a program's graphs compiled whatever its caches hold, since a hit would skip the passes and the
scheduler.

Its settings stay as they are. A graph that is being compiled finds nothing in the caches, and is then stored
in them as on a cold start, unless they have it already.
"""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fusescope.hooks import Hooks, resolve


class GraphCaches:
    def __init__(self, hooks: Hooks) -> None:
        self._hooks, self._compiling = hooks, threading.local()
        inductor = "torch._inductor.codecache:FxGraphCache"
        autograd = "torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache"
        for replacement, names in (
            (self._while_compiling, ["torch._inductor.compile_fx:_compile_fx_inner"]),
            (self._while_compiling, [f"{autograd}.try_load", f"{autograd}.load"]),
            (functools.partial(self._missing, lambda: (None, {})), [f"{inductor}._lookup_graph"]),
            (functools.partial(self._missing, lambda: None), [f"{autograd}._lookup"]),
        ):
            hooks.replace("Cached graphs", replacement, *names)
        for cache in (inductor, autograd):
            once = functools.partial(self._storing_once, cache)
            hooks.replace("Cached graphs", once, f"{cache}._write_to_local_cache")

    @property
    def _is_on(self) -> bool:
        return not self._hooks.is_paused or self._hooks.is_checking

    def _while_compiling(self, original: Callable[..., Any]) -> Any:
        """What the program loads by itself, such as an artifact that it saved, is still found."""

        @functools.wraps(original)
        def compile_graph(*args: Any, **kwargs: Any) -> Any:
            outer, self._compiling.is_on = getattr(self._compiling, "is_on", False), self._is_on
            try:
                return original(*args, **kwargs)
            finally:
                self._compiling.is_on = outer

        return compile_graph

    def _missing(self, nothing: Callable[[], Any], original: Callable[..., Any]) -> Any:
        def look_up(*args: Any, **kwargs: Any) -> Any:
            return nothing() if getattr(self._compiling, "is_on", False) else original(*args, **kwargs)

        return staticmethod(look_up)

    def _storing_once(self, cache: str, original: Callable[..., Any]) -> Any:
        owner = resolve(f"{cache}._get_tmp_dir")[0]
        folder_of = getattr(owner, "_get_tmp_dir_for_key", lambda key: Path(owner._get_tmp_dir(), key))

        def store(key: str, content: bytes) -> None:
            if not self._is_on or not any(Path(folder_of(key)).glob("*")):
                original(key, content)

        return staticmethod(store)
