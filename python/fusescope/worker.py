"""The worker for Python models and exported programs. capture/protocol/protocol.h has its requests."""

import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any, TextIO


def send(replies: TextIO, message: dict[str, Any]) -> None:
    print(json.dumps(message), file=replies, flush=True)


def main() -> None:
    # A model may print and read, so the real standard streams are kept for the launcher alone.
    replies, requests = os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.argv = sys.argv[:1]
    warnings.filterwarnings("ignore", module=r"torch\.(profiler|jit\._|export|_inductor)")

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
                capture = Capture(
                    request["settings"],
                    Path(request["output"]),
                    lambda text: send(replies, {"progress": text}),
                )
                capture.load()
                if request["role"] == "record":
                    capture.watch_compiler()
                elif request["role"] == "time":
                    timer = Timer(capture)
            case "time":
                return {"times_ns": timer.time(request)}
            case "error":
                return {"largest_error": capture.largest_error(request["python"])}
            case "describe":
                return capture.choose_inputs()
            case "check":
                capture.check(request["inputs"], request["python"])
            case "call":
                return capture.call(request)
            case "assemble":
                capture.assemble()
            case "verify":
                return capture.verify(request)
            case "convert":
                return capture.save_as_torchscript(
                    request["how"], request["python"], request["to"], request["check"]
                )
        return {}

    kinds = {UserError: "user", ModelError: "model", NeedsCpu: "needs-cpu", TooLarge: "too-large"}
    for line in requests:
        request = json.loads(line)
        try:
            send(replies, {"reply": answer(request)})
        except tuple(kinds) as error:
            send(replies, {"error": str(error), "kind": kinds[type(error)]})
        if request["request"] == "finish":
            break
    sys.stdout.flush()
    os._exit(0)  # Tearing PyTorch down is slow, and everything is written.
