#include "core/analysis/kernel_labels.h"

#include "core/analysis/kernels.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>

namespace fusescope::analysis {
namespace {

constexpr int maxWordsAdded = 3;

struct Namesake {
    std::string* label;
    std::vector<std::string_view> words;

    std::string_view wordAt(std::size_t at) const { return at < words.size() ? words[at] : "…"; }
    void add(std::string_view word) const {
        if (label->find(concat('<', word, '>')) == std::string::npos)
            label->append(label->find(" · ") == std::string::npos ? " · " : ", ").append(word);
    }
};

/// "vectorized_elementwise_kernel<AddFunctor>" would be cut off before it says what it computes.
std::string withoutWrapperWords(const std::string& name) {
    constexpr std::string_view wrapper = "elementwise_kernel<";
    const std::size_t at = name.find(wrapper);
    return at == std::string::npos ? name : "elementwise<" + name.substr(at + wrapper.size());
}

/// Without the numbers that a compiler gives to lambdas, which tell a reader nothing.
std::vector<std::string_view> wordsOf(std::string_view name) {
    constexpr std::string_view between = " ,:<>()[]{}*&#";
    std::vector<std::string_view> words;
    for (std::size_t at = name.find_first_not_of(between); at < name.size();) {
        const std::string_view before = name.substr(0, at);
        const std::string_view word = name.substr(at, name.find_first_of(between, at) - at);
        if (!before.ends_with('#') && !before.ends_with("(instance "))
            words.push_back(word == "elementwise_kernel" ? "strided"
                                                         : word.substr(0, word.find("_elementwise_kernel")));
        at = name.find_first_not_of(between, at + word.size());
    }
    return words;
}

void tellApart(const std::vector<Namesake*>& kernels, std::size_t at, int added) {
    if (kernels.size() < 2)
        return;
    for (; added < maxWordsAdded; ++at) {
        if (std::ranges::all_of(kernels, [at](const Namesake* each) { return at >= each->words.size(); }))
            break;
        std::map<std::string_view, std::vector<Namesake*>> byWord;
        for (Namesake* each : kernels)
            byWord[each->wordAt(at)].push_back(each);
        if (byWord.size() == 1)
            continue;
        for (Namesake* each : kernels)
            each->add(each->wordAt(at));
        for (const auto& entry : byWord)
            tellApart(entry.second, at + 1, added + 1);
        return;
    }
    for (int number = 0; const Namesake* each : kernels)
        each->add(concat('#', ++number));
}

} // namespace

std::vector<std::string> labelKernels(const std::vector<std::string_view>& names) {
    std::vector<std::string> labels(names.size());
    std::map<std::string, std::vector<std::size_t>> byLabel;
    for (std::size_t index = 0; index < names.size(); ++index) {
        labels[index] = withoutWrapperWords(shortKernelName(names[index]));
        byLabel[labels[index]].push_back(index);
    }
    for (const auto& entry : byLabel) {
        std::deque<Namesake> namesakes;
        std::vector<Namesake*> all;
        for (const std::size_t index : entry.second)
            all.push_back(&namesakes.emplace_back(Namesake{&labels[index], wordsOf(names[index])}));
        tellApart(all, 0, 0);
    }
    return labels;
}

KernelLabels::KernelLabels(const profiler::Trace& trace) : trace_(trace) {
    std::vector<profiler::NameId> ids;
    std::vector<std::string_view> names;
    for (const profiler::Event& event : trace.events) {
        if (event.kind == profiler::EventKind::Kernel && trace.names.has(event.name) &&
            labels_.try_emplace(event.name).second) {
            ids.push_back(event.name);
            names.emplace_back(trace.names[event.name]);
        }
    }
    for (std::size_t index = 0; std::string & label : labelKernels(names))
        labels_[ids[index++]] = std::move(label);
}

std::string KernelLabels::of(const profiler::Event& event) const {
    if (!trace_.names.has(event.name))
        return {};
    return event.kind == profiler::EventKind::Kernel ? labels_.at(event.name) : trace_.names[event.name];
}

} // namespace fusescope::analysis
