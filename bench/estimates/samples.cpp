#include "bench/estimates/samples.h"

#include "core/analysis/facts/launches.h"
#include "core/support/text.h"
#include "importers/bundle.h"
#include "importers/import.h"

#include <fstream>

namespace fusescope::bench {
namespace {

using namespace analysis;
using Row = std::map<std::string, std::string>;

/// Neighbouring rows are nearly alike, so one in a few is enough.
template <class Visit>
void forEachRow(const std::filesystem::path& file, int every, Visit visit) {
    std::ifstream in(file);
    std::string header;
    std::getline(in, header);
    const std::vector<std::string_view> columns = split(trim(header), ',');
    int number = 0;
    for (std::string line; std::getline(in, line);) {
        if (number++ % every != 0)
            continue;
        Row row;
        for (std::size_t at = 0; const std::string_view cell : split(trim(line), ','))
            row[std::string(columns.at(at++))] = cell;
        visit(row, modelOf({.name = row["device"], .memoryBytes = std::int64_t{80} << 30}),
              std::stod(row["latency_ms"]) * 1e6);
    }
}

/// Through the code that judges a program's ops, so that both count alike.
Demand demandOf(const std::string& op, const std::string& inputs, const std::string& outputs,
                ir::Attribute setting = {}) {
    const ir::Node node{.kind = op,
                        .attributes = {{"input_types", concat('(', inputs, ')')},
                                       {"output_types", concat('(', outputs, ')')},
                                       std::move(setting)}};
    return demandOfOp(node, {}, "").value_or(Demand());
}

} // namespace

std::vector<Sample> samplesOfTables(const std::filesystem::path& folder) {
    constexpr int largestSize = 16384;
    std::vector<Sample> samples;
    // The table's fp8 rows have vLLM's quantization in their times.
    forEachRow(folder / "gemm.csv", 17, [&](Row& row, const run::GpuModel* gpu, double ns) {
        const auto matrix = [&](const char* rows, const char* columns) {
            return concat("BFloat16(", row[rows], ", ", row[columns], ')');
        };
        if (row["gemm_dtype"] == "bfloat16" &&
            std::max(std::stoi(row["n"]), std::stoi(row["k"])) <= largestSize)
            samples.push_back(
                {gpu,
                 demandOf("aten::mm", concat(matrix("m", "k"), ", ", matrix("k", "n")), matrix("m", "n")), ns,
                 "tables"});
    });
    forEachRow(folder / "attention.csv", 7, [&](Row& row, const run::GpuModel* gpu, double ns) {
        const auto tensor = [&](const char* heads) {
            return concat("BFloat16(", row["batch_size"], ", ", row[heads], ", ", row["isl"], ", ",
                          row["head_dim"], ')');
        };
        const std::string inputs = concat(tensor("num_heads"), ", ", tensor("num_key_value_heads"), ", ",
                                          tensor("num_key_value_heads"));
        Sample sample{
            gpu,
            demandOf("aten::_cudnn_attention_forward", inputs, tensor("num_heads"), {"is_causal", "True"}),
            ns, "tables"};
        if (std::stoi(row["head_dim"]) > 128 || row["isl"] == "1")
            return;
        samples.push_back(sample);
        // Before Hopper, vLLM's kernel is the one that PyTorch has.
        sample.demand.kind = KernelKind::FlashAttention;
        if (gpu->capability < 90)
            samples.push_back(sample);
    });
    forEachRow(folder / "nccl.csv", 1, [&](Row& row, const run::GpuModel* gpu, double ns) {
        const std::string tensor =
            concat(row["nccl_dtype"] == "half" ? "Half(" : "Char(", row["message_size"], ')');
        samples.push_back({gpu,
                           demandOf(row["op_name"] == "all_reduce" ? "c10d::allreduce_" : "c10d::allgather_",
                                    tensor, tensor, {"ranks", row["num_gpus"]}),
                           ns, "tables"});
    });
    return samples;
}

Workload::Workload(const std::filesystem::path& traceFile, const std::filesystem::path& previewFile)
    : name(split(traceFile.filename().string(), '.').front()), trace(importers::importTraces({traceFile})),
      preview(previewFile.empty() ? sessions::Session() : importers::openSession(previewFile)),
      gpu(modelOf(trace.runs[0].trace.gpus[1])) {}

std::vector<Sample> Workload::samples() const {
    const OpRuns real(trace.runs[0], settledScope(trace.runs[0]));
    const auto isKernel = [](const OpRuns& all, const OpRun& op) {
        return all.work[op.work[0]].event.kind == run::EventKind::Kernel;
    };
    std::map<std::string, std::vector<std::optional<Demand>>> previewed;
    if (!preview.runs.empty())
        for (const OpRuns all(preview.runs[0], settledScope(preview.runs[0])); const OpRun& op : all.runs)
            if (isKernel(all, op))
                previewed[std::string(op.op)].push_back(op.demand);
    std::map<std::string_view, std::size_t> counts;
    for (const OpRun& op : real.runs)
        counts[op.op] += isKernel(real, op) ? 1 : 0;
    std::vector<Sample> samples;
    std::map<std::string_view, std::size_t> seen;
    for (const OpRun& op : real.runs) {
        std::optional<Demand> demand = op.demand;
        if (const auto& alike = previewed[std::string(op.op)];
            isKernel(real, op) && counts[op.op] == alike.size())
            demand = alike[seen[op.op]++];
        double ns = 0;
        for (const std::size_t at : op.work)
            ns += static_cast<double>(real.work[at].event.durationNs());
        // A collective's time in a trace has the wait for the other ranks in it.
        if (demand && demand->kind != KernelKind::Collective && ns > 0)
            samples.push_back({gpu, *demand, ns, name});
    }
    return samples;
}

} // namespace fusescope::bench
