// fit_rates TABLES HEADER [TRACE PREVIEW]...
//
// Fits the rates of each kind of kernel, and writes them as HEADER. Before that it tests the method: each
// trace is estimated with rates that were fitted without it. Where its program could be written again, the
// estimate is of that program's preview, and so owes the trace nothing at all. bench/estimates/estimates.py
// runs it.

#include "bench/estimates/samples.h"
#include "core/analysis/facts/launches.h"
#include "core/support/text.h"

#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <set>

namespace fusescope::bench {
namespace {

using namespace analysis;
using Samples = std::vector<const Sample*>;

double estimatedNs(const Sample& sample, const Rates& rates) {
    static std::map<const run::GpuModel*, GpuSpeed> speeds;
    return speeds.try_emplace(sample.gpu, *sample.gpu)
        .first->second.limitsOf(sample.demand, rates)
        .value_or(GpuSpeed::Limits{.floorNs = 1})
        .ns();
}

/// What a constant stays near if the samples say nothing of it.
Rates usualRates(KernelKind kind) {
    return kind == KernelKind::Collective ? Rates{5000, 1, 200}
           : multiplies(kind)             ? Rates{3000, 0.6, 0.7, 40}
                                          : Rates{2000, 8, 0.8};
}

/// The traces have only short sequences. On long ones FlashAttention 2 reaches 35% of an H100's peak, by Shah
/// et al., "FlashAttention-3" (2024), and more of an older GPU's.
constexpr double leastFlashShare = 0.35;
constexpr std::array fields{&Rates::floorNs, &Rates::compute, &Rates::memory, &Rates::tileEdge};

/// Nothing beats the data sheet. A model's layers may all take about as long, which a high floor would fit
/// too.
Rates scaled(Rates rates, const Rates& factors, KernelKind kind) {
    for (const auto field : fields)
        rates.*field *= factors.*field;
    constexpr double highestFloorNs = 13'000;
    rates.floorNs = std::min(rates.floorNs, highestFloorNs);
    rates.memory = kind == KernelKind::Collective ? rates.memory : std::min(rates.memory, 1.0);
    rates.compute = multiplies(kind) ? std::min(rates.compute, 1.0) : rates.compute;
    rates.compute =
        kind == KernelKind::FlashAttention ? std::max(rates.compute, leastFlashShare) : rates.compute;
    return rates;
}

using RatesOf = std::function<Rates(const Sample&)>;

/// The factors on `start` that fit best. Each source counts alike, and within one a long kernel counts for
/// more than a short one.
Rates bestFactors(const Samples& samples, const RatesOf& start) {
    constexpr double pullToStart = 0.02;
    const bool isOfTables = samples.front()->source == "tables";
    const auto weightOf = [&](const Sample* sample) { return std::pow(sample->ns, isOfTables ? 0.1 : 0.7); };
    std::map<std::string, double> totals;
    for (const Sample* sample : samples)
        totals[sample->source] += weightOf(sample);
    std::vector<double> weights;
    for (const Sample* sample : samples)
        weights.push_back(weightOf(sample) / totals[sample->source] / static_cast<double>(totals.size()));
    const auto lossOf = [&](const Rates& factors) {
        double loss = 0;
        for (std::size_t at = 0; const Sample* sample : samples)
            loss +=
                weights[at++] *
                std::abs(std::log(estimatedNs(*sample, scaled(start(*sample), factors, sample->demand.kind)) /
                                  sample->ns));
        for (const auto field : fields)
            loss += (isOfTables ? pullToStart / 10 : pullToStart) * std::pow(std::log(factors.*field), 2);
        return loss;
    };
    Rates best{1, 1, 1, 1};
    double least = lossOf(best);
    for (double step = 0.4; step > 0.004;) {
        const double before = least;
        for (const auto field : fields)
            for (const double way : {step, -step}) {
                Rates tried = best;
                tried.*field *= std::exp(way);
                if (const double loss = lossOf(tried); loss < least - 1e-6)
                    std::tie(best, least) = std::pair(tried, loss);
            }
        step /= least < before ? 1 : 2;
    }
    return best;
}

/// From how far each source's total is off, and wider the fewer sources there are.
double spreadOf(const Samples& samples, const RatesOf& ratesOf) {
    constexpr double always = 0.1;
    constexpr double withOneSource = 0.35;
    std::map<std::string, std::pair<double, double>> totals;
    for (const Sample* sample : samples) {
        totals[sample->source].first += estimatedNs(*sample, ratesOf(*sample));
        totals[sample->source].second += sample->ns;
    }
    const auto sources = static_cast<double>(totals.size());
    double squares = 0;
    for (const auto& [source, total] : totals)
        squares += std::pow(std::log(total.first / total.second), 2) / sources;
    return std::exp(std::sqrt(squares + always * always + std::pow(withOneSource / sources, 2)));
}

Samples choose(const std::vector<Sample>& all, const std::function<bool(const Sample&)>& isWanted) {
    Samples some;
    for (const Sample& sample : all)
        if (isWanted(sample))
            some.push_back(&sample);
    return some;
}

Rates fitted(const Samples& samples, const Rates& start) {
    Rates rates = scaled(start, bestFactors(samples, [&](const Sample&) { return start; }),
                         samples.front()->demand.kind);
    rates.spread = spreadOf(samples, [&](const Sample&) { return rates; });
    return rates;
}

std::vector<FittedRates> fitTables(const std::vector<Sample>& tables) {
    std::vector<FittedRates> rows;
    for (const run::GpuModel& gpu : run::gpuModels)
        for (const KernelKind kind :
             {KernelKind::Matmul, KernelKind::Attention, KernelKind::FlashAttention, KernelKind::Collective})
            if (const Samples own = choose(
                    tables, [&](const Sample& each) { return each.gpu == &gpu && each.demand.kind == kind; });
                !own.empty())
                rows.push_back({gpu.name, kind, fitted(own, usualRates(kind))});
    return rows;
}

/// No GPU has enough traces of its own, so those of all GPUs are fitted together. A matmul in a program finds
/// colder caches than one in the tables' loops, which the same few factors correct on every GPU.
std::vector<FittedRates> withTraces(const std::vector<FittedRates>& ofTables,
                                    const std::vector<Sample>& traces, const std::string& without) {
    std::vector<FittedRates> rows = ofTables;
    Rates flash = GpuSpeed(*run::findGpuModel("a100-80gb"), ofTables).ratesOf(KernelKind::FlashAttention);
    flash.compute = leastFlashShare;
    for (std::size_t number = 0; number < kernelKindCount; ++number) {
        const auto kind = static_cast<KernelKind>(number);
        const Samples own = choose(
            traces, [&](const Sample& each) { return each.source != without && each.demand.kind == kind; });
        if (!own.empty() && kind != KernelKind::Matmul)
            rows.push_back(
                {"", kind, fitted(own, kind == KernelKind::FlashAttention ? flash : usualRates(kind))});
        if (own.empty() || kind != KernelKind::Matmul)
            continue;
        std::map<const run::GpuModel*, Rates> starts;
        for (const Sample* sample : own)
            starts.try_emplace(sample->gpu, GpuSpeed(*sample->gpu, ofTables).ratesOf(kind));
        const Rates factors = bestFactors(own, [&](const Sample& sample) { return starts.at(sample.gpu); });
        const double spread =
            spreadOf(own, [&](const Sample& sample) { return scaled(starts.at(sample.gpu), factors, kind); });
        for (FittedRates& row : rows)
            if (row.kind == kind)
                (row.rates = scaled(row.rates, factors, kind)).spread = spread;
    }
    return rows;
}

/// Collectives hold waiting, and a program that was written again has no data loader, so neither side counts
/// those. Without a preview, it is of the kernels whose shapes the trace has.
void test(const Workload& workload, const std::vector<FittedRates>& rates) {
    const GpuSpeed speed(*workload.gpu, rates);
    const run::Run& real = workload.trace.runs[0];
    const GpuEstimate ofTrace(real, settledScope(real), speed);
    const bool isPreviewed = !workload.preview.runs.empty();
    const auto counts = [](const GpuEstimate& all, const GpuEstimate::Kernel& kernel) {
        const std::optional<Demand>& demand = all.opOf(kernel).demand;
        return kernel.part != Part::Communication && (!demand || demand->kind < KernelKind::Collective);
    };
    double measuredNs = 0;
    double wholeNs = 0;
    Estimated estimate;
    for (const GpuEstimate::Kernel& kernel : ofTrace.kernels) {
        const double ns = counts(ofTrace, kernel) ? static_cast<double>(kernel.event.durationNs()) : 0;
        const bool isJudged = counts(ofTrace, kernel) && kernel.basis == GpuEstimate::Basis::Shapes;
        wholeNs += ns;
        measuredNs += isPreviewed || isJudged ? ns : 0;
        estimate += !isPreviewed && isJudged ? kernel.time : Estimated();
    }
    if (isPreviewed)
        for (const GpuEstimate all(workload.preview.runs[0], settledScope(workload.preview.runs[0]), speed);
             const GpuEstimate::Kernel& kernel : all.kernels)
            estimate += counts(all, kernel) ? kernel.time : Estimated();
    std::cout << "| " << workload.name << " | "
              << (isPreviewed ? "preview" : concat("shapes of ", formatShare(measuredNs / wholeNs))) << " | "
              << formatDuration(std::llround(measuredNs)) << " | " << estimate.inWords() << " | "
              << std::showpos << std::llround((estimate.ns / measuredNs - 1) * 100) << std::noshowpos
              << "% | "
              << (measuredNs >= estimate.lowNs && measuredNs <= estimate.highNs ? "inside" : "outside")
              << " |";
    std::map<KernelKind, std::pair<double, double>> kinds;
    for (const Sample& sample : workload.samples()) {
        kinds[sample.demand.kind].first += estimatedNs(sample, speed.ratesOf(sample.demand.kind));
        kinds[sample.demand.kind].second += sample.ns;
    }
    for (const auto& [kind, total] : kinds)
        if (total.second > measuredNs / 20)
            std::cout << ' ' << nameOf(kind) << ' ' << std::showpos
                      << std::llround((total.first / total.second - 1) * 100) << std::noshowpos << '%';
    std::cout << " |\n";
}

/// The lower quartile, since a launch that finds the queue full takes far longer.
double launchNs(const std::vector<Workload>& workloads) {
    std::vector<double> quartiles;
    for (const Workload& workload : workloads) {
        std::vector<std::int64_t> times =
            OpRuns(workload.trace.runs[0], settledScope(workload.trace.runs[0])).hostCallsNs;
        std::ranges::sort(times);
        quartiles.push_back(static_cast<double>(times.at(times.size() / 4)));
    }
    return std::ranges::min(quartiles);
}

std::string enumeratorOf(KernelKind kind) {
    std::string name;
    for (const std::string_view word : split(nameOf(kind), '-'))
        name += concat(static_cast<char>(std::toupper(word[0])), word.substr(1));
    return name;
}

void write(const std::vector<FittedRates>& rows, double launch, std::ostream& out) {
    out << "// bench/estimates/estimates.py writes this file. The rates of one GPU are fitted to NVIDIA's "
           "measurements in\n"
           "// ai-dynamo/aiconfigurator. The others are fitted to the public traces that docs/estimates.md "
           "names.\n\n"
           "#pragma once\n\n#include \"core/analysis/estimate/kernel_time.h\"\n\nnamespace "
           "fusescope::analysis {\n\n"
           "/// What a launch takes the host, in the trace where that is least.\n"
           "inline constexpr double fittedLaunchNs = "
        << std::round(launch / 100) * 100
        << ";\n\n"
           "inline constexpr auto fittedRates = std::to_array<FittedRates>({\n";
    for (const auto& [gpu, kind, rates] : rows)
        out << "    {\"" << gpu << "\", KernelKind::" << enumeratorOf(kind) << ", {"
            << std::llround(rates.floorNs / 10) * 10 << std::setprecision(3) << ", " << rates.compute << ", "
            << rates.memory << ", " << std::llround(rates.tileEdge) << ", " << rates.spread << "}},\n";
    out << "});\n\n} // namespace fusescope::analysis\n";
}

} // namespace
} // namespace fusescope::bench

int main(int argc, char** argv) try {
    using namespace fusescope::bench;
    const std::vector<std::string> words(argv + 1, argv + argc);
    std::vector<Workload> workloads;
    std::vector<Sample> traces;
    for (std::size_t at = 2; at + 1 < words.size(); at += 2)
        std::ranges::move(workloads.emplace_back(words[at], words[at + 1]).samples(),
                          std::back_inserter(traces));
    const std::vector<FittedRates> ofTables = fitTables(samplesOfTables(words.at(0)));
    std::cout << "| Trace | Estimated from | Measured | Estimate | Error | Range | By kind "
                 "|\n|---|---|---|---|---|---|---|\n";
    for (const Workload& workload : workloads)
        test(workload, withTraces(ofTables, traces, workload.name));
    std::ofstream header(words.at(1));
    write(withTraces(ofTables, traces, ""), launchNs(workloads), header);
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
