"""What PyTorch's caches of compiled graphs answered, and for a miss what they had instead."""

import pickletools
import re
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch._aot_autograd import autograd_cache

from fusescope.faults import ignoring
from fusescope.graph_caches import INDUCTOR, GraphCaches, folder_of
from fusescope.timers import LOGGER
from fusescope.watch import Watch

MOST_BYTES_SEARCHED = 200_000_000
EVENT = re.compile(r"(fx_graph|autograd)_cache_(hit|miss|bypass)")
PART = re.compile(r"\[\w{40,}\] [\w\[\].]+: ")


def nearest_entry(parts: list[str]) -> list[str]:
    """The parts of the key of Inductor's entry for the same graph that shares the most of these.

    An entry is a pickle that holds its key's parts as text. It is only read, since loading it would run code.
    """
    starts = [each.partition(": ")[0].encode() for each in parts]
    graph = next(each for each in starts if each.endswith(b" gm"))
    best, most, room = b"", 0, MOST_BYTES_SEARCHED
    with ignoring(OSError):  # Another process may be clearing the cache.
        for path in sorted(folder_of(INDUCTOR).glob("*/*/[!.]*"), key=lambda each: -each.stat().st_mtime):
            if (room := room - path.stat().st_size) < 0:
                break
            if graph in (entry := path.read_bytes()):
                shared = sum(each in entry for each in starts)
                # One that shares them all has just been stored, for this very miss.
                best, most = (entry, shared) if most < shared < len(starts) else (best, most)
    texts = (value for _, value, _ in pickletools.genops(best)) if best else ()
    return [each for each in texts if isinstance(each, str) and PART.match(each)]


def with_autograds_settings(parts: list[str]) -> list[str]:
    """PyTorch gives them as one pickle, which would not say which of them changed."""
    settings = torch._functorch.config.get_config_copy()
    plain = {
        name: value for name, value in settings.items() if isinstance(value, (int, float, str, type(None)))
    }
    return parts + [f"[] autograd_config[{name}]: {value}" for name, value in plain.items()]


class CacheLookups:
    def __init__(self, watch: Watch, caches: GraphCaches) -> None:
        self.watch, self.caches = watch, caches
        watch.wrap("The caches' answers", self.hear, f"{LOGGER}.log_instant_event")
        # Later versions spell out AOTAutograd's key only for their debug log.
        if hasattr(autograd_cache, "_get_debug_lines_for_cache_key"):
            name = f"{autograd_cache.__name__}:_get_debug_lines_for_cache_key"
            watch.wrap("The caches' answers", self.spell_out_key, name)

    def spell_out_key(self, original: Callable[..., Any], pickler: Any, details: Any, *more: Any) -> Any:
        lines = original(pickler, details, *more)
        with self.watch.recording("The caches' answers"):
            lines = lines or pickler.debug_lines(details)
        return lines

    def hear(
        self, original: Callable[..., Any], logger: Any, name: str, now: int, about: Any = None, *more: Any
    ) -> None:
        original(logger, name, now, about, *more)
        if not (event := EVENT.fullmatch(name)) or not (plan := self.watch.current_plan()):
            return
        with self.watch.recording("The caches' answers"):
            key, parts, is_inductors = about.get("key"), about.get("components") or [], event[1] == "fx_graph"
            is_searched = is_inductors and event[2] == "miss" and self.caches.are_kept
            self.watch.log.write(
                "cache_events",
                plan_id=plan.id,
                name=f"{event[1]}_cache_{'ignored' if key in self.caches.ignored else event[2]}",
                key=key,
                cache_bypass_reason=about.get("cache_bypass_reason"),
                components=with_autograds_settings(parts) if parts and not is_inductors else parts,
                nearest=nearest_entry(parts) if is_searched else [],
            )
            self.caches.ignored.discard(key)
