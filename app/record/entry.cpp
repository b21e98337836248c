/// Where a program's calls of TorchScript reach the recorder. See app/preload/preload.cpp.

#include "app/record/program_recorder.h"
#include "app/record/timeline.h"
#include "core/codegen/interpose.h"

#include <pthread.h>

#define RUN_FUNCTION "_ZN5torch3jit13GraphFunction3runERSt6vectorIN3c106IValueESaIS4_EE"
#define RUN_EXECUTOR "_ZN5torch3jit13GraphExecutor3runERSt6vectorIN3c106IValueESaIS4_EE"

namespace fusescope::record {

void runFunction(jit::GraphFunction* function, jit::Stack& stack) __asm__(RUN_FUNCTION);
void runExecutor(void* executor, jit::Stack& stack) __asm__(RUN_EXECUTOR);

namespace {

/// It is never destroyed, since graphs with its probes may run until the process ends.
ProgramRecorder* recorder = nullptr;
thread_local bool isInside = false;

template <class Step>
void harmlessly(const Step& step) {
    try {
        if (recorder->isRecording())
            step();
    } catch (const std::exception& error) {
        recorder->giveUp(error);
    }
}

template <class Work>
void runOutermost(const Work& work) {
    const auto leave = [](const char* error) {
        isInside = false;
        harmlessly([&] { recorder->end(error); });
    };
    isInside = true;
    try {
        work();
    } catch (const std::exception& error) {
        leave(error.what());
        throw;
    } catch (...) {
        leave("An exception that is not a std::exception.");
        throw;
    }
    leave(nullptr);
}

} // namespace

void runFunction(jit::GraphFunction* function, jit::Stack& stack) {
    static auto* const original = codegen::original(runFunction, RUN_FUNCTION);
    // With optimization off, LibTorch is evaluating a default argument, or the program wants no executor's
    // plan.
    if (isInside || !recorder->isRecording() || !jit::getGraphExecutorOptimize())
        return original(function, stack);
    isInside = true;
    harmlessly([&] { recorder->begin(*function, stack); });
    runOutermost([&] { original(function, stack); });
}

/// From outside TorchScript, only autograd runs an executor.
void runExecutor(void* executor, jit::Stack& stack) {
    static auto* const original = codegen::original(runExecutor, RUN_EXECUTOR);
    if (isInside || !recorder->isRecording())
        return original(executor, stack);
    runOutermost([&] { original(executor, stack); });
}

} // namespace fusescope::record

extern "C" void
fusescope_start(fusescope::Profilers* profilers) { // NOLINT(readability-identifier-naming): a C name.
    using namespace fusescope::record;
    fusescope::optimizer::keepsTracebacks = true;
    timeline::listenTo(*profilers);
    recorder = new ProgramRecorder; // NOLINT(cppcoreguidelines-owning-memory)
    pthread_atfork([] { recorder->beforeFork(); }, [] { recorder->afterFork(false); },
                   [] { recorder->afterFork(true); });
}
