#include "core/analysis/facts/arithmetic.h"
#include "core/analysis/facts/kernel_labels.h"
#include "core/analysis/facts/node_costs.h"
#include "core/analysis/facts/traffic.h"
#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"
#include "core/profiler/join.h"
#include "core/profiler/trace_builder.h"
#include "core/support/text.h"
#include "tests/support/program_builder.h"

#include <QTest>

#include <algorithm>

using namespace fusescope;
using namespace fusescope::analysis;
using namespace fusescope::run;
using Kind = EventKind;

namespace {

struct Row {
    Kind kind;
    const char* name;
    std::int64_t start;
    std::int64_t end;
    std::uint64_t correlation = 0;
    ir::NodeId node = 0;
    int track = 1;
    int device = 0;
};

Trace joined(const std::vector<Row>& rows, const std::vector<Call>& calls = {}) {
    Trace trace;
    for (const Call& call : calls)
        trace.calls.add(call);
    profiler::TraceBuilder builder(trace);
    std::vector<profiler::LooseEvent> events;
    for (const Row& row : rows) {
        Event event{row.start, row.end, 0, row.node, 0, builder.name(row.name), 0, 0, row.kind};
        event.track =
            builder.track({event.onGpu() ? TrackKind::Stream : TrackKind::Thread, row.device, row.track});
        events.push_back({event, row.correlation});
    }
    profiler::Joiner(trace).add(events);
    return trace;
}

Run runOf(const Trace& trace) {
    Run run{.trace = trace};
    while (run.program.nodes.size() < 2)
        run.program.nodes.add({});
    return run;
}

GpuSummary summarizeGpu(const Trace& trace, const Scope& scope = {}) {
    return addUp(runOf(trace), scope).gpu;
}

std::vector<Statistics> statistics(const Trace& trace, Subject subject, const Scope& scope = {}) {
    return addUp(runOf(trace), scope).of(subject);
}

std::string parents(const Trace& trace) {
    std::vector<std::string> lines;
    for (const Event& event : trace.events)
        lines.push_back(trace.names[event.name] + "<" +
                        (event.parent != 0 ? trace.names[trace.events[event.parent].name] : ""));
    std::sort(lines.begin(), lines.end());
    return join(lines, " ");
}

/// Node 1 is a branch around node 2, and compiles a kernel in the first call.
Trace twoCalls() {
    return joined({{Kind::Node, "prim::If", 0, 1000, 0, 1},
                   {Kind::Phase, phase::compilation, 10, 800},
                   {Kind::Op, "aten::add", 20, 40},
                   {Kind::Node, "prim::If", 2000, 2100, 0, 1},
                   {Kind::Node, "aten::linear", 2010, 2090, 0, 2},
                   {Kind::Op, "aten::linear", 2020, 2080},
                   {Kind::Op, "aten::linear", 2025, 2065},
                   {Kind::Api, "cudaLaunchKernel", 2030, 2040, 1},
                   {Kind::Kernel, "gemm", 2050, 2250, 1}},
                  {{.start = 0, .end = 1000, .optimized = true}, {.start = 2000, .end = 2300}});
}

} // namespace

class TestStatistics : public QObject {
    Q_OBJECT

private slots:
    void joinsByThreadAndCorrelation() {
        const Trace trace = joined({{Kind::Kernel, "k", 500, 600, 7},
                                    {Kind::Kernel, "orphan", 600, 700, 8},
                                    {Kind::Api, "driver", 21, 29, 7},
                                    {Kind::Api, "launch", 20, 30, 7},
                                    {Kind::Op, "inner", 20, 30},
                                    {Kind::Op, "elsewhere", 15, 35, 0, 0, 2},
                                    {Kind::Op, "overhang", 90, 101},
                                    {Kind::Op, "next", 99, 200},
                                    {Kind::Op, "outer", 10, 100},
                                    {Kind::Range, "range", 10, 100}});
        QCOMPARE(parents(trace), "elsewhere< inner<outer k<launch launch<inner next< orphan< outer<range "
                                 "overhang<outer range<");
    }

    void splitsIdleTime() {
        const Trace trace = joined({{Kind::Op, "op", 0, 200},
                                    {Kind::Api, "a", 0, 5, 1},
                                    {Kind::Api, "b", 6, 9, 2},
                                    {Kind::Api, "c", 140, 150, 3},
                                    {Kind::Kernel, "first", 10, 50, 1},
                                    {Kind::Memcpy, "overlapping", 40, 60, 0, 0, 2},
                                    {Kind::Kernel, "queued", 63, 100, 2},
                                    {Kind::Memset, "awaited", 155, 160, 3},
                                    {Kind::Kernel, "orphan", 170, 170}});
        const GpuSummary all = summarizeGpu(trace);
        QCOMPARE(concat(all.kernels, ' ', all.kernelTimeNs, ' ', all.attributed, ' ', all.memcpys, ' ',
                        all.memsets),
                 "3 77 2 1 1");
        QCOMPARE(all.busyNs, 50 + 37 + 5);
        QCOMPARE(all.waitingForHostNs, 50);
        QCOMPARE(all.gapsNs(), 3 + 5 + 10);
        const GpuSummary part = summarizeGpu(trace, {{}, 45, 70});
        QCOMPARE(part.busyNs, 15 + 7);
        QCOMPARE(part.idleNs, 3);
    }

    void timeBetweenChosenCallsIsNotIdle() {
        const Trace trace = joined({{Kind::Kernel, "k", 10, 20}, {Kind::Kernel, "k", 110, 120}},
                                   {{.start = 0, .end = 50}, {.start = 100, .end = 150}});
        QCOMPARE(summarizeGpu(trace).idleNs, 90);
        QCOMPARE(summarizeGpu(trace, steadyCalls(trace)).idleNs, 0);
    }

    void eachDeviceHasItsOwnIdleTime() {
        const GpuSummary all = summarizeGpu(joined({{Kind::Kernel, "k", 0, 100},
                                                    {Kind::Api, "launch", 50, 60, 1},
                                                    {Kind::Kernel, "k", 10, 20, 0, 0, 1, 3},
                                                    {Kind::Kernel, "k", 80, 90, 1, 0, 1, 3}}));
        QCOMPARE(concat(all.busyNs, ' ', all.idleNs, ' ', all.devices.at(0).busyNs), "100 0 100");
        const GpuTime& other = all.devices.at(3);
        QCOMPARE(concat(other.kernels, ' ', other.busyNs, ' ', other.waitingForHostNs, ' ', other.gapsNs()),
                 "2 20 40 20");
    }

    void anOpInsideItselfCountsOnce() {
        const Trace trace = joined({{Kind::Op, "a", 0, 100},
                                    {Kind::Op, "b", 10, 90},
                                    {Kind::Op, "a", 20, 50},
                                    {Kind::Op, "a", 200, 210}});
        const Statistics row = statistics(trace, Subject::Ops)[0];
        QCOMPARE(concat(trace.names[row.name], ' ', row.count, ' ', row.totalNs, ' ', row.selfNs, ' ',
                        row.meanNs()),
                 "a 2 110 60 55");
    }

    void labelsTellKernelsApart() {
        QCOMPARE(join(labelKernels({"void conv<float, 128, 5>(int)", "void conv<float, 128, 6>(int)",
                                    "void conv<float, 512, 6>(int)", "void alone<float, 1>(int)",
                                    "void f<g()::{lambda()#4}::{lambda(long)#1}>()",
                                    "void f<g()::{lambda()#7}::{lambda(float)#1}>()",
                                    "void vectorized_elementwise_kernel<4, AddFunctor>(int)",
                                    "void unrolled_elementwise_kernel<AddFunctor>(int)", "void p(int*)",
                                    "void p(int&)"}),
                      "|"),
                 "conv · 128, 5|conv · 128, 6|conv · 512|alone|f · long|f · float|AddFunctor · "
                 "vectorized|AddFunctor · unrolled|p · #1|p · #2");
    }

    void nodeCostsAddUp() {
        const Trace trace = twoCalls();
        QCOMPARE(steadyCalls(trace).calls, std::vector<CallId>{2});
        NodeCosts costs = nodeCosts(runOf(trace), steadyCalls(trace));
        QCOMPARE(costs[1].hostNs, 20);
        QCOMPARE(costs[2].hostNs, 80);
        QCOMPARE(costs[2].gpuNs, 200);
        QCOMPARE(costs[2].launches, 1);
        QCOMPARE(nodeCosts(runOf(trace), {{1}})[1].hostNs, 210);
        QCOMPARE(nodeCosts(runOf(trace), {})[2].gpuNs, 100);
    }

    void tabulatesNestedOps() {
        const Trace trace = twoCalls();
        const std::vector<Statistics> ops = statistics(trace, Subject::Ops);
        QCOMPARE(trace.names[ops[0].name], "aten::linear");
        QCOMPARE(concat(ops[0].count, ' ', ops[0].totalNs, ' ', ops[0].selfNs, ' ', ops[0].gpuNs),
                 "1 60 60 200");
        QCOMPARE(ops[0].share, 0.75);
        const std::vector<Statistics> nodes = statistics(trace, Subject::Nodes);
        QCOMPARE(nodes[0].node, 1);
        QCOMPARE(nodes[0].selfNs, 210 + 20);
        QCOMPARE(statistics(trace, Subject::Kernels, {{}, 2200, 3000})[0].totalNs, 50);
    }

    void percentilesAreByNearestRank() {
        std::vector<Row> rows;
        for (std::int64_t i = 1; i <= 200; ++i)
            rows.push_back({Kind::Kernel, "k", i * 1000, i * 1000 + i * 37 % 200 + 1});
        const Statistics row = statistics(joined(rows), Subject::Kernels)[0];
        QCOMPARE(concat(row.medianNs, ' ', row.p95Ns, ' ', row.p99Ns, ' ', row.maxNs), "100 190 198 200");
    }

    void readsKernelNames_data() {
        QTest::addColumn<QString>("expected");
        const auto row = [](const char* name, const char* expected) { QTest::newRow(name) << expected; };
        row("volta_sgemm_64x64_nt", "volta_sgemm_64x64_nt no matrix");
        row("volta_fp16_s884cudnn_fp16_256x128_ldg8_relu",
            "volta_fp16_s884cudnn_fp16_256x128_ldg8_relu yes matrix");
        row("nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_TNT",
            "nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_TNT yes matrix");
        row("sm80_xmma_fprop_implicit_gemm_tf32f32_g1_tensor16x8x8",
            "sm80_xmma_fprop_implicit_gemm_tf32f32_g1_tensor16x8x8 yes matrix");
        row("sm80_xmma_gemm_f32f32_warpsize1x4x1_ffma_aligna4",
            "sm80_xmma_gemm_f32f32_warpsize1x4x1_ffma_aligna4 no matrix");
        row("sm90_xmma_gemm", "sm90_xmma_gemm unknown matrix");
        row("void cutlass::Kernel<cutlass_80_simt_sgemm_128x32>(cutlass_80_simt_sgemm_128x32::Params)",
            "cutlass_80_simt_sgemm_128x32 no matrix");
        row("void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm>(P)",
            "cutlass_80_tensorop_s1688gemm yes matrix");
        row("void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, "
            "at::native::(anonymous namespace)::MulFunctor<float> >, at::detail::Array<char*, 3> >(int)",
            "vectorized_elementwise_kernel<MulFunctor> no other");
        row("void <unnamed>::softmax_warp_forward<float, (int)6>(T2 *)", "softmax_warp_forward no other");
        row("ncclKernel_AllReduce(ncclDevComm*, unsigned long)", "ncclKernel_AllReduce no other");
        row("cask_cudnn::computeWgradBOffsetsKernel(cask_cudnn::Params)",
            "computeWgradBOffsetsKernel unknown other");
        row("fused_conv_add_1688123", "fused_conv_add_1688123 no other");
        row("void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64, 128, cutlass::half_t>, "
            "false>(P)",
            "flash_fwd_kernel yes matrix");
        row("void pytorch_flash::flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel<Flash_bwd_kernel_traits<64> "
            ">(P)",
            "flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel yes matrix");
        row("void pytorch_flash::flash_fwd_splitkv_combine_kernel<Flash_fwd_kernel_traits<64>, 4>(P)",
            "flash_fwd_splitkv_combine_kernel unknown other");
        row("void pytorch_flash::flash_bwd_dot_do_o_kernel<true, Flash_bwd_kernel_traits<64> >(P)",
            "flash_bwd_dot_do_o_kernel unknown other");
        row("void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<M> > >(P)",
            "FlashAttnFwdSm90 yes matrix");
        row("void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<T, MainloopSm90TmaGmma<4> > "
            ">(P)",
            "GemmUniversal yes matrix");
        row("std::enable_if<!(false), void>::type internal::gemvx::kernel<int, "
            "__half>(cublasGemvParamsEx<int>)",
            "gemvx::kernel unknown other");
        row("fmha_cutlassF_f32_aligned_64x64_rf_sm80(PyTorchMemEffAttention::AttentionKernel<float>::Params)",
            "fmha_cutlassF_f32_aligned_64x64_rf_sm80 yes matrix");
        row("fmha_cutlassF_f32_aligned_64x64_rf_sm70(PyTorchMemEffAttention::AttentionKernel<float>::Params)",
            "fmha_cutlassF_f32_aligned_64x64_rf_sm70 no matrix");
        row("fmha_cutlassB_f16_aligned_64x64_k64_sm70",
            "fmha_cutlassB_f16_aligned_64x64_k64_sm70 yes matrix");
        row("Cijk_Alik_Bljk_HHS_BH_MT128x128x32_MI32x32x8x1_SN",
            "Cijk_Alik_Bljk_HHS_BH_MT128x128x32_MI32x32x8x1_SN yes matrix");
        row("Cijk_Ailk_Bljk_SB_MT64x64x8_SN_MIAV0", "Cijk_Ailk_Bljk_SB_MT64x64x8_SN_MIAV0 no matrix");
        row("void ck::kernel_gemm_xdl_cshuffle_v3<G>(A)", "kernel_gemm_xdl_cshuffle_v3 yes matrix");
        row("attn_fwd", "attn_fwd yes matrix");
        row("void (", "void ( unknown other");
    }

    void readsKernelNames() {
        QFETCH(QString, expected);
        const std::string_view name = QTest::currentDataTag();
        constexpr std::array verdicts{" unknown", " no", " yes"};
        QCOMPARE(QString::fromStdString(shortKernelName(name) +
                                        verdicts.at(static_cast<std::size_t>(tensorCoreUse(name).used)) +
                                        (isMatrixKernel(name) ? " matrix" : " other")),
                 expected);
    }

    void countsAGroupsBytes() {
        ir::Program program = testing::fusedProgram().program;
        const Traffic traffic = groupTraffic(program, ir::ValueTypes(program), 1).value();
        // sin(x) + x on 32 bytes: one read and one write, against sin's two and add's three.
        QCOMPARE(traffic.fusedBytes, 64);
        QCOMPARE(traffic.unfusedBytes, 160);
        program.guards[1].kind = "prim::TensorExprDynamicGuard";
        QVERIFY(!groupTraffic(program, ir::ValueTypes(program), 1));
    }

    void countsTheProductOfATemplateAlone() {
        testing::ProgramBuilder built;
        const std::string arguments = "    a : Half(2, 8), b : Half(8, 4) = prim::Param";
        const ir::PassId lowered = built.pass("Lowered", arguments + R"(
    product : Half(2, 4) = aten::mm(a, b)
    relu : Half(2, 4) = aten::relu(product)
    prim::Return(relu))");
        const ir::PassId fused = built.pass("Fused", arguments + R"(
    kernel : Half(2, 4) = inductor::Kernel(a, b)
      Subgraph:
        product : Half(2, 4) = aten::mm(a, b)
        relu : Half(2, 4) = aten::relu(product)
        prim::Return(relu)
    prim::Return(kernel))");
        const ir::Program& program = built.program;
        const auto work = [&](const char* kernel) {
            const Arithmetic sum =
                groupArithmetic(ir::Graph(program, program.passes[fused].graph),
                                ir::Graph(program, program.passes[lowered].graph),
                                {.node = built.node("kernel"), .kernel = kernel}, ir::ValueTypes(program))
                    .value();
            return concat(sum.operations, ' ', sum.dtype);
        };
        QCOMPARE(work("triton_tem_fused_mm_relu_0"), concat(2 * 2 * 8 * 4 + 2 * 4, " f16"));
        QCOMPARE(work("triton_poi_fused_mm_relu_0"), concat(8 * 4 + 2 * 4, " f32"));
    }

    void estimatesOccupancy() {
        const Gpu a100{0, "", 8, 0, 108, 2048, 65536, 167936};
        const Gpu h100{0, "", 9, 0, 132, 2048, 65536, 233472};
        const auto estimate = [](int blocks, int threads, int registers, int shared, const Gpu& gpu) {
            const auto result = estimateOccupancy({{blocks, 1, 1}, {threads, 1, 1}, registers, shared}, gpu);
            return result ? concat(result->fraction, ' ', result->limit) : "unknown";
        };
        QCOMPARE(estimate(864, 256, 47, 0, a100), "0.625 registers");
        QCOMPARE(estimate(108, 512, 16, 0, a100), "0.25 grid size");
        QCOMPARE(estimate(100'000, 32, 16, 0, a100), "0.5 block count");
        QCOMPARE(estimate(100'000, 768, 16, 0, a100), "0.75 threads");
        QCOMPARE(estimate(1000, 256, 32, 200'000, h100), "0.125 shared memory");
        QCOMPARE(estimate(1000, 256, 32, 0, Gpu{}), "unknown");
        QCOMPARE(estimate(1000, 256, 32, 0, Gpu{0, "AMD Instinct MI300X", 9, 4, 304, 2048, 65536, 65536}),
                 "unknown");
    }
};

QTEST_APPLESS_MAIN(TestStatistics)
#include "test_statistics.moc"
