#pragma once

#include "app/hooks/python_api.h"

#include <span>

/// What each part of this library offers to python/fusescope/native.py.
namespace fusescope::hooks {

std::span<PyMethodDef> hookFunctions();
std::span<PyMethodDef> recorderFunctions();
std::span<PyMethodDef> rangeFunctions();
std::span<PyMethodDef> tracerFunctions();
std::span<PyMethodDef> memoryFunctions();
std::span<PyMethodDef> signalFunctions();

/// Steps of one kind give the same number.
void beginMemoryStep(std::uintptr_t kind);

// What the tracer asks of the recorder.

bool isInCompiledCall();
/// Whether a frame with this code has a module or an optimizer as its `self`.
bool hasOwner(PyObject* code);

} // namespace fusescope::hooks
