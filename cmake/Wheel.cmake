# What differs when pip builds Fusescope. The wheel gets capture for the PyTorch of the Python that runs pip,
# unless FUSESCOPE_PYTHON names another.

set(FUSESCOPE_TESTS OFF)
set(FUSESCOPE_PYTHON "${Python_EXECUTABLE}" CACHE STRING "A Python that has torch")
# This is how pip hides the environment's packages from a build.
unset(ENV{PYTHONPATH})
execute_process(
    COMMAND "${FUSESCOPE_PYTHON}" -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"
    RESULT_VARIABLE lacks_torch)
if(lacks_torch)
    message(WARNING "${FUSESCOPE_PYTHON} has no PyTorch, so this build cannot capture TorchScript.")
    set(FUSESCOPE_CAPTURE OFF)
endif()
