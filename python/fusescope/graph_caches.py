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

INDUCTOR = "torch._inductor.codecache:FxGraphCache"
AUTOGRAD = "torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache"


def folder_of(cache: str) -> Path:
    return Path(resolve(f"{cache}._get_tmp_dir")[0]._get_tmp_dir())


def has_key(cache: str, key: str) -> bool:
    folder = folder_of(cache) / key[1:3] if cache == INDUCTOR else folder_of(cache)
    return any((folder / key).glob("*"))


class GraphCaches:
    def __init__(self, hooks: Hooks) -> None:
        self._hooks, self._compiling = hooks, threading.local()
        self.are_kept = False  #: The user wants them to hit.
        self.ignored: set[str] = set()  #: The keys that a cache had.
        for replacement, names in (
            (self._while_compiling, ["torch._inductor.compile_fx:_compile_fx_inner"]),
            (self._while_compiling, [f"{AUTOGRAD}.try_load", f"{AUTOGRAD}.load"]),
            (functools.partial(self._missing, INDUCTOR, lambda: (None, {})), [f"{INDUCTOR}._lookup_graph"]),
            (functools.partial(self._missing, AUTOGRAD, lambda: None), [f"{AUTOGRAD}._lookup"]),
        ):
            hooks.replace("Cached graphs", replacement, *names)
        for cache in (INDUCTOR, AUTOGRAD):
            once = functools.partial(self._storing_once, cache)
            hooks.replace("Cached graphs", once, f"{cache}._write_to_local_cache")

    @property
    def _is_on(self) -> bool:
        return not (self._hooks.is_paused or self.are_kept) or self._hooks.is_checking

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

    def _missing(self, cache: str, nothing: Callable[[], Any], original: Callable[..., Any]) -> Any:
        def look_up(key: str, *args: Any, **kwargs: Any) -> Any:
            if not getattr(self._compiling, "is_on", False):
                return original(key, *args, **kwargs)
            if has_key(cache, key):
                self.ignored.add(key)
            return nothing()

        return staticmethod(look_up)

    def _storing_once(self, cache: str, original: Callable[..., Any]) -> Any:
        def store(key: str, content: bytes) -> None:
            if not self._is_on or not has_key(cache, key):
                original(key, content)

        return staticmethod(store)
