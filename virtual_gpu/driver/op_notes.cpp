#include "virtual_gpu/driver/op_notes.h"

#include "core/run/library_call.h"
#include "virtual_gpu/api.h"
#include "virtual_gpu/driver/hardware.h"
#include "virtual_gpu/driver/process.h"

#include <atomic>
#include <vector>

namespace fusescope::virtual_gpu {
namespace {

std::atomic<bool> isNamingOps = false;

std::vector<std::shared_ptr<OpNote>>& openNotes() {
    thread_local auto* notes = new std::vector<std::shared_ptr<OpNote>>;
    return *notes;
}

} // namespace

bool namesOps() {
    return isNamingOps && hardware().workNs == 0;
}

std::shared_ptr<OpNote> noteOfLaunch(bool isCaptured) {
    if (openNotes().empty() || (!isCaptured && !namesOps()))
        return nullptr;
    std::shared_ptr<OpNote>& note = openNotes().back();
    if (note == nullptr)
        note = std::make_shared<OpNote>();
    ++note->launches;
    return note;
}

const char* nameWithOp(const char* kernel, const OpNote& note) {
    // No client could demangle the name once it has more after it.
    return note.text.empty() ? kernel
                             : interned(demangled(kernel).append(run::launchedOpMark) + note.text +
                                        "|launches=" + std::to_string(note.launches));
}

} // namespace fusescope::virtual_gpu

using namespace fusescope::virtual_gpu;

void fusescope_gpu_name_ops(bool isOn) {
    isNamingOps = isOn;
}

void fusescope_gpu_enter_op() {
    openNotes().emplace_back();
}

void fusescope_gpu_leave_op(const char* (*describe)(void*), void* data) {
    const std::shared_ptr<OpNote> note = std::move(openNotes().back());
    openNotes().pop_back();
    if (const char* text = note != nullptr && describe != nullptr ? describe(data) : nullptr) {
        const std::lock_guard lock(driverLock());
        note->text = text;
    }
}
