#include "importers/spool.h"

#include "core/profiler/allocations.h"
#include "core/support/error.h"
#include "core/support/temporary_folder.h"
#include "core/support/text.h"

#include <unistd.h>

namespace fusescope::importers {
namespace {

[[noreturn]] void refuseScratchFile() {
    throw UserError(concat(
        "its events could not be sorted in the temporary folder: ", std::generic_category().message(errno),
        ". Set TMPDIR to a folder with more room"));
}

} // namespace

ScratchFile::ScratchFile() : file_(std::fopen((TemporaryFolder() / "events").c_str(), "w+be"), std::fclose) {
    if (!file_)
        refuseScratchFile();
}

std::int64_t ScratchFile::append(const void* bytes, std::size_t size) {
    if (std::fwrite(bytes, 1, size, file_.get()) != size || std::fflush(file_.get()) != 0)
        refuseScratchFile();
    return std::exchange(size_, size_ + static_cast<std::int64_t>(size));
}

void ScratchFile::read(std::int64_t at, void* bytes, std::size_t size) const {
    if (::pread(::fileno(file_.get()), bytes, size, at) != static_cast<ssize_t>(size))
        refuseScratchFile();
}

run::Run StreamedRun::finish(const std::shared_ptr<ScratchFile>& file) && {
    Spool<run::Event> events(file);
    Spool<run::MemorySample> memory(file);
    profiler::MemoryLog blocks = pour(run, events, memory);
    run.trace.events = std::move(events).finish();
    run.trace.memory = std::move(memory).finish();
    profiler::addAllocations(run, {std::move(blocks)}, 0);
    if (file)
        run.trace.sums = run::SumsCache(nullptr);
    return std::move(run);
}

} // namespace fusescope::importers
