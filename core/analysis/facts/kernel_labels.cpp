#include "core/analysis/facts/kernel_labels.h"

#include "core/analysis/names/kernels.h"
#include "core/analysis/sums/cache.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>

namespace fusescope::analysis {
namespace {

constexpr int maxWordsAdded = 3;

struct Namesake {
    std::vector<std::string_view> words;
    std::vector<std::string>* differences;

    std::string_view wordAt(std::size_t at) const { return at < words.size() ? words[at] : "…"; }
};

/// "vectorized_elementwise_kernel<AddFunctor>" would be cut off before it says what it computes.
std::string withoutWrapper(const std::string& name) {
    constexpr std::string_view wrapper = "elementwise_kernel<";
    const std::size_t at = name.find(wrapper);
    return at == std::string::npos || !name.ends_with('>')
               ? name
               : name.substr(at + wrapper.size(), name.size() - at - wrapper.size() - 1);
}

/// Without the numbers that a compiler gives to lambdas, which tell a reader nothing.
std::vector<std::string_view> wordsOf(std::string_view name, std::string_view between) {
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

void tellApart(const std::vector<const Namesake*>& names, std::size_t at, int added) {
    if (names.size() < 2)
        return;
    for (; added < maxWordsAdded; ++at) {
        if (std::ranges::all_of(names, [at](const Namesake* each) { return at >= each->words.size(); }))
            break;
        std::map<std::string_view, std::vector<const Namesake*>> byWord;
        for (const Namesake* each : names)
            byWord[each->wordAt(at)].push_back(each);
        if (byWord.size() == 1)
            continue;
        for (const Namesake* each : names)
            each->differences->emplace_back(each->wordAt(at));
        for (const auto& entry : byWord)
            tellApart(entry.second, at + 1, added + 1);
        return;
    }
    for (int number = 0; const Namesake* each : names)
        each->differences->push_back(concat('#', ++number));
}

} // namespace

std::vector<std::vector<std::string>> differingWords(const std::vector<std::string_view>& names,
                                                     const std::vector<std::string>& labels,
                                                     std::string_view between) {
    std::vector<std::vector<std::string>> differences(names.size());
    std::deque<Namesake> all;
    std::map<std::string_view, std::vector<const Namesake*>> byLabel;
    for (std::size_t index = 0; index < names.size(); ++index) {
        all.push_back({wordsOf(names[index], between), &differences[index]});
        byLabel[labels[index]].push_back(&all.back());
    }
    for (const auto& entry : byLabel)
        tellApart(entry.second, 0, 0);
    return differences;
}

std::vector<std::string> labelKernels(const std::vector<std::string_view>& names) {
    std::vector<std::string> labels;
    labels.reserve(names.size());
    for (const std::string_view name : names)
        labels.push_back(withoutWrapper(shortKernelName(name)));
    for (std::size_t index = 0;
         std::vector<std::string> & words : differingWords(names, labels, " ,:<>()[]{}*&#")) {
        std::string& label = labels[index++];
        std::erase(words, label);
        label += (words.empty() ? "" : " · ") + join(words, ", ");
    }
    return labels;
}

KernelLabels::KernelLabels(const run::Run& run) : trace_(run.trace) {
    std::vector<run::NameId> ids;
    std::vector<std::string_view> names;
    for (const Sums::Row& row : sumsOver(run, {}).rows) {
        if (row.kind == run::EventKind::Kernel && trace_.names.has(row.name) &&
            labels_.try_emplace(row.name).second) {
            ids.push_back(row.name);
            names.emplace_back(trace_.names[row.name]);
        }
    }
    for (std::size_t index = 0; std::string & label : labelKernels(names))
        labels_[ids[index++]] = std::move(label);
}

std::string KernelLabels::of(run::EventKind kind, run::NameId name) const {
    const auto label = kind == run::EventKind::Kernel ? labels_.find(name) : labels_.end();
    return label != labels_.end() ? label->second : trace_.names.has(name) ? trace_.names[name] : "";
}

} // namespace fusescope::analysis
