// Reads the SQLite file that `nsys export` writes. It may hold several processes, whose GPU numbers and
// correlation ids overlap, so both are made unique before the events are joined.

#include "core/support/error.h"
#include "core/support/text.h"
#include "importers/importers.h"
#include "importers/run_assembler.h"
#include "sessions/database.h"

#include <SQLiteCpp/Statement.h>

#include <algorithm>
#include <optional>
#include <set>

namespace fusescope::importers {
namespace {

using namespace profiler;
using namespace run;

/// Global ids pack 24 bits of process above 24 bits of thread.
std::int64_t processOf(std::int64_t globalId) {
    return globalId >> 24 & 0xffffff;
}

std::int64_t threadOf(std::int64_t globalId) {
    return globalId & 0xffffff;
}

/// Correlation ids are unique only within a process.
std::uint64_t correlationOf(std::int64_t globalId, std::int64_t id) {
    return id == 0 ? 0
                   : static_cast<std::uint64_t>(processOf(globalId)) << 32 | static_cast<std::uint32_t>(id);
}

template <std::size_t Size>
const char* nameAt(const std::array<const char*, Size>& names, std::int64_t index) {
    return index >= 0 && index < std::ssize(names) ? names.at(static_cast<std::size_t>(index)) : "Unknown";
}

// These follow PyTorch's profiler, so that the two can be compared.
constexpr std::array directions{"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD",
                                "DtoA",    "DtoD", "HtoH", "PtoP", "HtoD", "DtoH", "DtoD"};
constexpr std::array memories{"Pageable", "Pinned",        "Device",        "Array",
                              "Managed",  "Device Static", "Managed Static"};

/// A table's rows. Exports leave out empty tables, and each version has its own columns: those that are
/// missing read as 0 or as empty.
class Rows {
public:
    Rows(SQLite::Database& database, const std::string& table) {
        for (const std::string& name : sessions::format::columnsOf(database, table))
            columns_.emplace(name, static_cast<int>(columns_.size()));
        if (!columns_.empty())
            query_.emplace(database, "SELECT * FROM " + table);
    }

    bool next() { return query_ && query_->executeStep(); }
    bool has(std::string_view name) const {
        const auto found = columns_.find(name);
        return found != columns_.end() && !query_->isColumnNull(found->second);
    }
    std::int64_t operator[](std::string_view name) const { return has(name) ? column(name).getInt64() : 0; }
    int count(std::string_view name) const { return toCount((*this)[name]); }
    std::string text(std::string_view name) const { return has(name) ? column(name).getString() : ""; }

private:
    SQLite::Column column(std::string_view name) const {
        return query_->getColumn(columns_.find(name)->second);
    }

    std::map<std::string, int, std::less<>> columns_;
    std::optional<SQLite::Statement> query_;
};

/// Gives each physical GPU one number. Each process numbers the GPUs that it sees from 0, so ranks that were
/// given one GPU each all call theirs 0. Their own numbers are kept wherever they agree.
class GpuNumbers {
public:
    explicit GpuNumbers(SQLite::Database& database) {
        std::map<std::int64_t, std::int64_t> physicalOf;
        bool agree = true;
        for (Rows row(database, "TARGET_INFO_CUDA_DEVICE"); row.next();) {
            numbers_[{row["pid"], row["cudaId"]}] = row["gpuId"];
            agree =
                agree && physicalOf.try_emplace(row["cudaId"], row["gpuId"]).first->second == row["gpuId"];
            agree =
                ofPhysical_.try_emplace(row["gpuId"], row["cudaId"]).first->second == row["cudaId"] && agree;
        }
        for (auto& [physical, number] : ofPhysical_)
            number = agree ? number : physical;
        for (auto& [device, number] : numbers_)
            taken_.insert(number = ofPhysical_[number]);
    }

    /// Where the export does not say, two processes are taken to have a GPU each.
    std::int64_t of(std::int64_t process, std::int64_t device) {
        const auto [entry, isNew] = numbers_.try_emplace({process, device}, device);
        if (isNew && !taken_.insert(device).second) {
            taken_.insert(entry->second = std::min<std::int64_t>(*taken_.rbegin(), INT32_MAX - 1) + 1);
            guessed_ = true;
        }
        return entry->second;
    }

    /// For a row of TARGET_INFO_GPU. Negative if no process saw that GPU.
    std::int64_t ofDescribed(const Rows& row) const {
        if (ofPhysical_.empty())
            return row[row.has("cuDevice") ? "cuDevice" : "id"];
        const auto found = ofPhysical_.find(row["id"]);
        return found == ofPhysical_.end() ? -1 : found->second;
    }

    bool guessed() const { return guessed_; }

private:
    std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>
        numbers_; ///< By process and its own number.
    std::map<std::int64_t, std::int64_t> ofPhysical_;
    std::set<std::int64_t> taken_;
    bool guessed_ = false;
};

class ExportReader {
public:
    ExportReader(const std::filesystem::path& file, const ImportProgress& progress)
        : database_(sessions::format::openUntrusted(file)),
          lookUp_(database_, "SELECT value FROM StringIds WHERE id = ?"), gpus_(database_), assembler_(file),
          progress_(progress) {}

    StreamedRun read() {
        readRanges();
        done_ = 0.3;
        readApiCalls("CUPTI_ACTIVITY_KIND_RUNTIME");
        readApiCalls("CUPTI_ACTIVITY_KIND_DRIVER");
        done_ = 0.6;
        readKernels();
        readWholeGraphs();
        readCopies();
        for (Rows row(database_, "ThreadNames"); row.next();)
            assembler_.nameThread(
                processOf(row["globalTid"]), threadOf(row["globalTid"]),
                concat("Thread ", threadOf(row["globalTid"]), " (", stringAt(row["nameId"]), ')'));
        readGpus();
        Run& run = assembler_.run();
        run.environment["source"] = "Nsight Systems";
        if (malformed_ > 0)
            run.warnings.add(concat("Left out ", plural(malformed_, "event"), " with impossible times."));
        if (gpus_.guessed())
            run.warnings.add(
                "Several processes used the same GPU number, and the export does not say whether they "
                "shared a GPU. Each is shown with its own.");
        Rows start(database_, "TARGET_INFO_SESSION_START_TIME");
        return assembler_.finish(start.next() ? start["utcEpochNs"] : 0);
    }

private:
    const std::string& stringAt(std::int64_t id) {
        const auto [entry, isNew] = strings_.try_emplace(id);
        if (isNew) {
            lookUp_.bind(1, id);
            entry->second = lookUp_.executeStep() ? lookUp_.getColumn(0).getString() : "";
            lookUp_.reset();
        }
        return entry->second;
    }

    /// `launch` is null for a host event.
    void add(const Rows& row, EventKind kind, std::string_view name, Launch* launch = nullptr) {
        if (++rows_ % 65536 == 0)
            progress_(done_);
        Event event{.start = row["start"], .end = row["end"], .kind = kind};
        if (event.start < -maxTraceTimeNs || event.end < event.start || event.end > maxTraceTimeNs) {
            ++malformed_;
            return;
        }
        const std::int64_t owner = row[launch ? "globalPid" : "globalTid"];
        event.name = assembler_.builder().name(name);
        event.track = launch ? assembler_.stream(gpus_.of(processOf(owner), row["deviceId"]), row["streamId"])
                             : assembler_.thread(processOf(owner), threadOf(owner));
        if (launch) {
            launch->inGraph = launch->inGraph || row["graphNodeId"] != 0;
            event.launch = assembler_.builder().launch(*launch);
        }
        assembler_.add({event, correlationOf(owner, row["correlationId"])});
    }

    /// `torch.autograd.profiler.emit_nvtx` names each op's range like "aten::add, seq = 3, op_id = 7".
    void readRanges() {
        for (Rows row(database_, "NVTX_EVENTS"); row.next();) {
            if (!row.has("end")) // A mark, or the name of a domain or a thread.
                continue;
            const std::string text = row.has("textId") ? stringAt(row["textId"]) : row.text("text");
            const std::size_t suffix = std::min(text.find(", seq = "), text.find(", op_id = "));
            add(row, suffix == std::string::npos ? EventKind::Range : EventKind::Op, text.substr(0, suffix));
        }
    }

    /// "cudaLaunchKernel_v7000" loses the toolkit's version; the driver's "cuMemcpyHtoD_v2" stays.
    void readApiCalls(const char* table) {
        for (Rows row(database_, table); row.next();) {
            const std::string_view name = stringAt(row["nameId"]);
            add(row, EventKind::Api, name.starts_with("cuda") ? name.substr(0, name.rfind("_v")) : name);
        }
    }

    void readKernels() {
        for (Rows row(database_, "CUPTI_ACTIVITY_KIND_KERNEL"); row.next();) {
            Launch launch{.grid = {row.count("gridX"), row.count("gridY"), row.count("gridZ")},
                          .block = {row.count("blockX"), row.count("blockY"), row.count("blockZ")},
                          .registers = row.count("registersPerThread"),
                          .sharedBytes = toCount(std::int64_t{row.count("staticSharedMemory")} +
                                                 row.count("dynamicSharedMemory"))};
            add(row, EventKind::Kernel,
                stringAt(row[row.has("demangledName") ? "demangledName" : "shortName"]), &launch);
        }
    }

    /// By default Nsight Systems times each launch of a CUDA graph as one piece of work.
    void readWholeGraphs() {
        const std::int64_t before = rows_;
        for (Rows row(database_, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"); row.next();) {
            Launch launch{.inGraph = true};
            add(row, EventKind::Kernel, concat("CUDA graph ", row["graphId"]), &launch);
        }
        if (rows_ > before)
            assembler_.run().warnings.add("Each launch of a CUDA graph is shown as one kernel, with any "
                                          "gaps, copies and collectives in it. "
                                          "To see inside, record with nsys profile --cuda-graph-trace=node.");
    }

    void readCopies() {
        const auto memory = [](const Rows& row, const char* column) {
            return nameAt(memories, row.has(column) ? row[column] : -1);
        };
        for (Rows row(database_, "CUPTI_ACTIVITY_KIND_MEMCPY"); row.next();) {
            Launch launch{.bytes = toBytes(row["bytes"])};
            add(row, EventKind::Memcpy,
                concat("Memcpy ", nameAt(directions, row["copyKind"]), " (", memory(row, "srcKind"), " -> ",
                       memory(row, "dstKind"), ')'),
                &launch);
        }
        for (Rows row(database_, "CUPTI_ACTIVITY_KIND_MEMSET"); row.next();) {
            Launch launch{.bytes = toBytes(row["bytes"])};
            add(row, EventKind::Memset, concat("Memset (", memory(row, "memKind"), ')'), &launch);
        }
    }

    void readGpus() {
        for (Rows row(database_, "TARGET_INFO_GPU"); row.next();)
            if (const std::int64_t number = gpus_.ofDescribed(row); number >= 0)
                assembler_.addGpu({.index = toCount(number),
                                   .name = row.text("name"),
                                   .computeMajor = row.count("computeMajor"),
                                   .computeMinor = row.count("computeMinor"),
                                   .multiprocessors = row.count("smCount"),
                                   .maxThreads = toCount(std::int64_t{row.count("maxWarpsPerSm")} *
                                                         row.count("threadsPerWarp")),
                                   .registers = row.count("maxRegistersPerSm"),
                                   .sharedBytes = row.count("maxShmemPerSm"),
                                   .memoryBytes = toBytes(row["totalMemory"])});
    }

    SQLite::Database database_;
    SQLite::Statement lookUp_;
    GpuNumbers gpus_;
    RunAssembler assembler_;
    const ImportProgress& progress_;
    std::unordered_map<std::int64_t, std::string> strings_;
    double done_ = 0;
    std::int64_t rows_ = 0;
    std::int64_t malformed_ = 0;
};

} // namespace

StreamedRun importNsightExport(const std::filesystem::path& file, const ImportProgress& progress) try {
    return ExportReader(file, progress).read();
} catch (const SQLite::Exception& error) {
    throw UserError(concat("it is damaged (", error.what(), "). Export it again"));
}

} // namespace fusescope::importers
