#include "core/support/error.h"
#include "importers/import.h"
#include "tests/fuzz/database_editor.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/use_run.h"

namespace fusescope::fuzz {
namespace {

SQLite::Database nsightExport() {
    SQLite::Database database(":memory:", SQLite::OPEN_READWRITE);
    database.exec(R"(
        CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
        INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'void gemm<float>(int)'), (3, 'step');
        CREATE TABLE NVTX_EVENTS (id INT, start INT, end INT, text, textId INT, globalTid INT);
        INSERT INTO NVTX_EVENTS VALUES (1, 0, 50, 'aten::mm, seq = 1', NULL, 1), (2, 0, 90, NULL, 3, 1);
        CREATE TABLE ThreadNames (id INT, globalTid INT, nameId INT);
        INSERT INTO ThreadNames VALUES (1, 1, 3);
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (id INT, start INT, end INT, globalTid INT,
            correlationId INT, nameId INT);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1, 10, 20, 1, 7, 1), (2, 21, 25, 1, 8, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (id INT, start INT, end INT, deviceId INT, streamId INT,
            correlationId INT, globalPid INT, demangledName INT, gridX INT, gridY INT, gridZ INT, blockX INT,
            blockY INT, blockZ INT, registersPerThread INT, staticSharedMemory INT, dynamicSharedMemory INT);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1, 30, 40, 1, 7, 7, 0, 2, 4, 1, 1, 64, 1, 1, 32, 0, 0);
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (id INT, start INT, end INT, deviceId INT, streamId INT,
            correlationId INT, globalPid INT, bytes INT, copyKind INT, srcKind INT, dstKind INT);
        INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (1, 41, 45, 1, 7, 8, 0, 64, 1, 1, 2);
        CREATE TABLE TARGET_INFO_GPU (id INT, name, computeMajor INT, smCount INT, maxWarpsPerSm INT,
            threadsPerWarp INT, maxRegistersPerSm INT, maxShmemPerSm INT, totalMemory INT);
        INSERT INTO TARGET_INFO_GPU VALUES (1, 'GPU', 9, 132, 64, 32, 65536, 233472, 1000);
        CREATE TABLE TARGET_INFO_SESSION_START_TIME (id INT, utcEpochNs INT);
        INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1, 1700000000000000000);
    )");
    return database;
}

} // namespace

/// A trace file or, after the word "nsight", edits to an Nsight Systems export.
void tryInput(std::string_view input) {
    static DatabaseEditor editor(nsightExport());
    constexpr std::string_view nsight = "nsight\n";
    sessions::Session session;
    try {
        session = importers::importTraces(
            {scratchFile(input.starts_with(nsight) ? editor.edited(input.substr(nsight.size())) : input)});
    } catch (const UserError&) {
        require(input != nsight, "the export opens before it is edited");
        return;
    }
    useRun(session.runs.at(0));
}

} // namespace fusescope::fuzz
