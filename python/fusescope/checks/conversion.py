"""Sets a scripted or traced model beside the Python that it was made from."""

import contextlib
import linecache
from pathlib import Path
from typing import Any

import torch

from fusescope.checks.trails import Frame, Trail, branch_between, lines_run
from fusescope.checks.verifier import Call, Calls

# A trace cannot know that other values go another way, and the user's own inputs may all go this one.
OTHER_VALUES = (lambda each: each * -16), (lambda each: each / 16), (lambda each: each.abs() * 16)


class Conversion:
    def __init__(self, calls: Calls, module: Any, traced_with: Any) -> None:
        self.calls, self.function = calls, calls.model.function(module)
        self.traced_lines = (
            self.lines({"arguments": traced_with, "number": 1}) if traced_with is not None else None
        )

    def lines(self, call: Call) -> list[Frame]:
        model, arguments = self.calls.model, self.calls.arguments(call)
        try:
            with torch.no_grad():
                return lines_run(lambda: model.function()(*arguments[0], **arguments[1]))
        finally:
            self.calls.state.take_back()

    def converted(self, call: Call, modes: Any = ()) -> Any:
        """A trace takes its arguments by position."""

        def by_position(*args: Any, **kwargs: Any) -> Any:
            return self.function(*args, *kwargs.values())

        with torch.jit.optimized_execution(False):
            return self.calls.run(self.function if self.traced_lines is None else by_position, call, modes)

    def branch(self, call: Call) -> Frame | None:
        return None if self.traced_lines is None else branch_between(self.traced_lines, self.lines(call))

    def mismatch(self, call: Call) -> dict[str, Any] | None:
        actual, reference = self.converted(call), self.calls.reference(call)
        # TorchScript keeps its own copies of attributes, and a trace gives tensors for numbers.
        actual.state = {name: each for name, each in actual.state.items() if not name.startswith("self.")}
        for name, each in reference.results.outputs.items():
            if (
                isinstance(each, torch.Tensor)
                and not each.dim()
                and isinstance(actual.outputs.get(name), torch.Tensor)
            ):
                actual.outputs[name] = actual.outputs[name].to(each.dtype)
        if not (found := reference.judge(actual).difference) or self.calls.varies(call, reference):
            return None
        if not (frame := self.branch(call)):
            self.calls.eager(call, [eager := Trail()])
            self.converted(call, [converted := Trail()])
            frame = eager.first_stranger_to(converted)
        place = frame and {
            "path": frame[0],
            "line": frame[1],
            "function": frame[2],
            "text": "".join(linecache.getlines(frame[0])),
        }
        return {
            "call": 1,
            "gradient": found.is_gradient,
            "value": found.name,
            "stage": "conversion",
            "group": 0,
            **found.judgement.columns(),
            "pass": "",
            "frame": place,
        }

    def frozen_branch(self, arguments: Any) -> list[str]:
        for change in OTHER_VALUES if self.traced_lines is not None else ():
            with contextlib.suppress(Exception):  # The model need not take such values.
                call = {"arguments": arguments, "number": 2, "change": change}
                if (frame := self.branch(call)) and self.mismatch(call):
                    return [
                        f"The trace keeps one side of the branch at {Path(frame[0]).name}:{frame[1]}. "
                        "These inputs "
                        "all take that side, and values that take the other get a wrong answer."
                    ]
        return []


def check_conversion(calls: Calls, module: Any, traced_with: Any, checks: list[Any]) -> dict[str, Any]:
    if not checks:
        return {"mismatches": [], "warnings": []}
    conversion, warnings = Conversion(calls, module, traced_with), list[str]()
    for at, arguments in enumerate(checks):
        try:
            if found := conversion.mismatch({"arguments": arguments, "number": 2}):
                return {"mismatches": [{**found, "spec": at}], "warnings": warnings}
        except Exception as error:
            why = str(error).strip().splitlines()[-1:]
            warnings.append(
                f"Inputs {at + 1} were not checked against the Python, since a call raised: {''.join(why)}"
            )
    return {"mismatches": [], "warnings": warnings + conversion.frozen_branch(checks[0])}
