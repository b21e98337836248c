#include "core/run/trace_steps.h"

#include "core/support/text.h"

#include <algorithm>

namespace fusescope::run {
namespace {

/// The first number that follows `mark`, which may have commas in it. 0 without one.
std::int64_t numberAfter(std::string_view text, std::string_view mark) {
    constexpr std::int64_t largest = 1'000'000'000'000;
    const std::size_t at = text.find(mark);
    if (at == text.npos)
        return 0;
    text.remove_prefix(at + mark.size());
    std::int64_t number = 0;
    for (const auto* next = std::ranges::find_if(text, isDigit);
         next != text.end() && (isDigit(*next) || *next == ',') && number < largest; ++next)
        number = *next == ',' ? number : number * 10 + (*next - '0');
    return number;
}

/// "execute_context_1(888)_generation_3(3)": the requests of each phase, and in brackets their tokens.
std::optional<Batch> ofVllm(std::string_view name) {
    const std::size_t context = name.find("_context_");
    const std::size_t generation = name.find("_generation_");
    if (context == name.npos || generation == name.npos)
        return std::nullopt;
    const std::int64_t prefills = numberAfter(name, "_context_");
    const std::int64_t decodes = numberAfter(name, "_generation_");
    if (prefills + decodes == 0)
        return std::nullopt;
    return Batch{decodes == 0    ? "prefill"
                 : prefills == 0 ? "decode"
                                 : "mixed",
                 prefills + decodes,
                 numberAfter(name.substr(context), "(") + numberAfter(name.substr(generation), "(")};
}

/// "step[EXTEND bs=15 toks=15360]", "step[DECODE bs=32]"
std::optional<Batch> ofSglang(std::string_view name) {
    const std::int64_t requests = numberAfter(name, " bs=");
    const std::int64_t tokens = numberAfter(name, " toks=");
    if (name.starts_with("step[DECODE "))
        return Batch{"decode", requests, tokens > 0 ? tokens : requests};
    if (name.starts_with("step[EXTEND ") || name.starts_with("step[MIXED "))
        return Batch{name.starts_with("step[MIXED ") ? "mixed" : "prefill", requests, tokens};
    return std::nullopt;
}

} // namespace

std::string Batch::inWords() const {
    return concat(kind, ": ", plural(requests, "request"), tokens > 0 ? ", " + plural(tokens, "token") : "");
}

std::optional<Batch> Batch::parse(std::string_view words) {
    for (const std::string_view kind : {"prefill", "decode", "mixed"})
        if (words.starts_with(kind) && words.substr(kind.size()).starts_with(": "))
            return Batch{kind, numberAfter(words, ": "), numberAfter(words, " request")};
    return std::nullopt;
}

std::optional<Batch> Batch::ofRange(std::string_view name) {
    return name.starts_with("execute_") ? ofVllm(name) : ofSglang(name);
}

} // namespace fusescope::run
