#include "core/analysis/facts/cache_keys.h"

#include "core/ir/compile/text_graphs.h"
#include "core/ir/node_names.h"
#include "core/support/text.h"

#include <algorithm>

namespace fusescope::analysis {
namespace {

std::string labelOfPart(std::string_view part) {
    static const std::map<std::string_view, std::string_view> labels{
        {"inductor_config", "torch._inductor.config."},
        {"autograd_config", "torch._functorch.config."},
        {"example_inputs", "the graph's input "},
        {"system_info", "the GPU's or Triton's "},
        {"fx_kwargs", "the graph's "},
        {"gm", "the graph"},
        {"aot_config", "which inputs the graph has, or whether their sizes are symbolic"},
        {"cache_key_tag", "torch.compiler.config.cache_key_tag"},
        {"torch_version", "PyTorch's version or source"},
        {"grad_enabled", "grad mode"},
        {"disable_amp", "whether autocast is on"},
        {"autocast_state", "autocast on "},
        {"cuda_matmul_settings", "the matmul precision in torch.backends.cuda.matmul"},
        {"deterministic_algorithms", "torch.use_deterministic_algorithms"},
        {"deterministic_algorithms_settings", "torch.use_deterministic_algorithms"},
        {"user_defined_triton_source", "the source of Triton kernel "},
    };
    const auto known = labels.find(part.substr(0, part.find('[')));
    if (part == "autograd_config")
        return "a setting in torch._functorch.config";
    if (part == "system_info[hash]")
        return "the GPU, CUDA or Triton";
    return known == labels.end() ? std::string(part) : concat(known->second, ir::textBetween(part, "[", "]"));
}

constexpr std::size_t longestPiece = 90;

/// The first lines of two graphs that differ in more than which variables they free.
std::pair<std::string, std::string> linesThatDiffer(std::string_view a, std::string_view b) {
    const auto statement = [](std::string_view line) {
        return std::string(trim(line.substr(0, line.find(';'))));
    };
    const std::vector<std::string_view> linesA = split(a, '\n');
    const std::vector<std::string_view> linesB = split(b, '\n');
    const auto [inA, inB] = std::ranges::mismatch(linesA, linesB, {}, statement, statement);
    if (inA == linesA.end() || inB == linesB.end())
        return {};
    return {statement(*inA).substr(0, longestPiece), statement(*inB).substr(0, longestPiece)};
}

/// The line of a graph, or the field of a tensor, in which two long values first differ.
std::pair<std::string, std::string> piecesThatDiffer(std::string_view a, std::string_view b) {
    if (a == b) // They are digests, or differ only past what is kept.
        return {};
    if (contains(a, "\n"))
        return linesThatDiffer(a, b);
    if (std::max(a.size(), b.size()) <= longestPiece)
        return {a.empty() ? "''" : std::string(a), b.empty() ? "''" : std::string(b)};
    const auto at = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
    const auto pieceOf = [&](std::string_view value) {
        const auto fieldAt = [&](std::size_t equals) {
            return equals == value.npos ? equals : value.find_last_of(" (", equals) + 1;
        };
        const std::size_t start = std::min(fieldAt(value.rfind('=', at)), at);
        const std::size_t end = fieldAt(value.find('=', at + 1));
        std::string_view piece =
            trim(value.substr(start, std::min(std::max(end, start) - start, longestPiece)));
        return std::string(piece.substr(0, piece.find_last_not_of(',') + 1));
    };
    return {pieceOf(a), pieceOf(b)};
}

/// Settings, then inputs, then the graph. A change in one often brings changes in the later ones with it.
int levelOf(const KeyChange& change) {
    const std::string name = change.part.substr(0, change.part.find('['));
    if (name == "example_inputs")
        return change.a == "absent" || change.b == "absent" ? 3 : 1;
    return name == "gm"                                                               ? 2
           : name == "fx_kwargs" || name == "inputs_to_check" || name == "aot_config" ? 3
                                                                                      : 0;
}

} // namespace

std::string KeyChange::inWords() const {
    return a.empty() && b.empty() ? label + " differs" : concat(label, " is ", b, ", not ", a);
}

std::vector<KeyChange> keyChanges(const ir::Program& a, const std::vector<Id>& partsOfA, const ir::Program& b,
                                  const std::vector<Id>& partsOfB) {
    std::map<std::string_view, std::pair<const ir::CachePart*, const ir::CachePart*>> parts;
    for (const Id id : partsOfA)
        parts[a.cacheParts[id].name].first = &a.cacheParts[id];
    for (const Id id : partsOfB)
        parts[b.cacheParts[id].name].second = &b.cacheParts[id];
    std::vector<KeyChange> changes;
    std::vector<KeyChange>
        inAutograd; // Parts with no hash spell out one that has, and count only if that differs.
    for (const auto& [name, pair] : parts) {
        const auto [before, after] = pair;
        KeyChange change{std::string(name), labelOfPart(name)};
        if (before == nullptr || after == nullptr) {
            (before != nullptr ? change.b : change.a) = "absent";
            (before != nullptr ? change.a : change.b) = "there";
            if (!(before != nullptr ? before : after)->hash.empty())
                changes.push_back(change);
        } else if (before->hash.empty() ? before->value != after->value : before->hash != after->hash) {
            std::tie(change.a, change.b) = piecesThatDiffer(before->value, after->value);
            (before->hash.empty() ? inAutograd : changes).push_back(change);
        }
    }
    if (!inAutograd.empty() &&
        std::erase_if(changes, [](const KeyChange& each) { return each.part == "autograd_config"; }) > 0)
        changes.insert(changes.end(), inAutograd.begin(), inAutograd.end());
    if (changes.empty())
        return changes;
    // Another PyTorch has other settings, and those are not the news.
    if (const auto version = std::ranges::find(changes, "torch_version", &KeyChange::part);
        version != changes.end())
        return {*version};
    const int first = levelOf(std::ranges::min(changes, {}, levelOf));
    std::erase_if(changes, [&](const KeyChange& each) { return levelOf(each) > first; });
    changes.erase(std::ranges::unique(changes, {}, &KeyChange::label).begin(), changes.end());
    return changes;
}

std::string CacheMiss::inWords() const {
    constexpr std::size_t mostTold = 3;
    std::vector<std::string> words;
    for (const KeyChange& change : std::span(changes).first(std::min(changes.size(), mostTold)))
        words.push_back(change.inWords());
    if (changes.size() > mostTold)
        words.push_back(concat("and ", plural(std::ssize(changes) - std::int64_t{mostTold}, "more part")));
    return changes.empty() ? "the key is the same, so the entry was not kept, as in most previews, or is in "
                             "another folder, or its guards on sizes fail"
                           : join(words, "; ");
}

std::vector<CacheMiss> cacheMissesBetween(const run::Run& a, const run::Run& b) {
    std::vector<CacheMiss> misses;
    for (const ir::CacheLookup& lookup : b.program.cacheLookups) {
        const ir::Plan& plan = b.program.plans[lookup.plan];
        // AOTAutograd's cache is asked first, and Inductor's key has little more.
        if (lookup.result != ir::CacheResult::Miss || lookup.parts.empty() ||
            std::ranges::count(misses, lookup.plan, &CacheMiss::plan) > 0)
            continue;
        std::optional<std::pair<std::pair<bool, std::size_t>, std::vector<KeyChange>>> nearest;
        for (const ir::CacheLookup& earlier : a.program.cacheLookups) {
            const ir::Plan& like = a.program.plans[earlier.plan];
            if (earlier.cache != lookup.cache || earlier.backward != lookup.backward ||
                earlier.parts.empty() || like.name != plan.name)
                continue;
            std::vector<KeyChange> changes = keyChanges(a.program, earlier.parts, b.program, lookup.parts);
            const std::pair distance(
                !changes.empty() && (like.frame != plan.frame || like.recompilation != plan.recompilation),
                changes.size());
            if (!nearest || distance < nearest->first)
                nearest.emplace(distance, std::move(changes));
        }
        if (nearest)
            misses.push_back(
                {lookup.plan, ir::compiledPlanTitle(b.program, lookup.plan), std::move(nearest->second)});
    }
    return misses;
}

} // namespace fusescope::analysis
