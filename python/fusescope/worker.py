"""The worker for Python models and exported programs. capture/protocol/protocol.h has its requests."""

import json
import os
import sys
import warnings
from typing import Any, TextIO

from fusescope.own_process import exit_at_once, importing_pytorch

EMPTY_VERDICT = {"mismatches": [], "warnings": [], "proven": 0, "ways": [], "largest_error": -1}


def send(replies: TextIO, message: dict[str, Any]) -> None:
    print(json.dumps(message), file=replies, flush=True)


def main() -> None:
    # A model may print and read, so the real standard streams are kept for the launcher alone.
    replies, requests = os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.argv = sys.argv[:1]
    warnings.filterwarnings("ignore", module=r"torch\.(profiler|jit\._|export|_inductor)")

    with importing_pytorch():
        from fusescope.capture import Capture, ModelError, NeedsCpu
        from fusescope.model import UserError
        from fusescope.sizing import TooLarge
        from fusescope.timer import Timer

    capture: Capture
    timer: Timer

    def answer(request: dict[str, Any]) -> Any:
        nonlocal capture, timer
        match request["request"]:
            case "open":
                capture = Capture(request, lambda message: send(replies, message))
                capture.load()
                if request["role"] == "record":
                    capture.watch_compiler(request["verifies"])
                elif request["role"] == "time":
                    timer = Timer(capture)
            case "describe":
                return capture.choose_inputs()
            case "check":
                capture.check(request["inputs"])
            case "call":
                return capture.call(request)
            case "finish":
                capture.finish()
            case "time":
                return {"times_ns": timer.time(request)}
            case "verify":
                return EMPTY_VERDICT | capture.verify(request)
            case "error":
                return EMPTY_VERDICT | capture.largest_error(request["calls"][-1]["inputs"])
            case "convert":
                return EMPTY_VERDICT | capture.save_as_torchscript(request)
            case unknown:
                raise UserError(f"Unknown request: {unknown}")
        return {}

    kinds = {UserError: "user", ModelError: "model", NeedsCpu: "needs-cpu", TooLarge: "too-large"}
    for line in requests:
        try:
            send(replies, {"reply": answer(json.loads(line))})
        except tuple(kinds) as error:
            send(replies, {"error": str(error), "kind": kinds[type(error)]})
    exit_at_once()
