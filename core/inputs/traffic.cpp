#include "core/inputs/traffic.h"

#include "core/inputs/scanner.h"
#include "core/support/text.h"

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <string_view>

namespace fusescope::inputs {

Traffic::Traffic(std::string_view spec) : text_(spec) {
    if (!contains(spec, "..") || !contains(spec, "="))
        return;
    Scanner scanner(spec);
    std::size_t end = spec.size();
    while (!scanner.atEnd()) {
        const std::size_t start = scanner.offset();
        if (scanner.quoted() || (scanner.accept("@") && (scanner.quoted() || !scanner.bareText().empty())))
            continue;
        const std::string name(scanner.word());
        if (name.empty()) {
            scanner.rewind(std::max(scanner.offset(), start + 1));
            continue;
        }
        if (!scanner.accept("=")) {
            words_.push_back({start, name});
            continue;
        }
        const auto low = scanner.number();
        if (!low || !scanner.accept(".."))
            continue;
        const auto high = scanner.number();
        if (!high || low->kind != Spec::Kind::Int || high->kind != Spec::Kind::Int || low->integer < 0 ||
            high->integer < low->integer)
            scanner.failAt(
                low->offset,
                "A size varies over whole numbers, from the lower to the higher, as in N=1000..3000.");
        if (std::ranges::count(words_, name, &Word::name) == 0)
            scanner.failAt(start,
                           concat(name, " is in no shape before this. Use it as in f32[", name, ",80]."));
        if (!sizes_.try_emplace(name, Size{low->integer, high->integer}).second)
            scanner.failAt(start, concat(name, " is given twice."));
        const bool followsWith = words_.back().name == "with";
        end = std::min(end, followsWith ? words_.back().start : start);
        if (scanner.acceptComma(); !scanner.atEnd()) {
            const std::size_t next = scanner.offset();
            if (scanner.word().empty() || !scanner.accept("=") || !scanner.number() || !scanner.sees(".."))
                scanner.failAt(next, "The ranges of sizes come last.");
            scanner.rewind(next);
        }
    }
    text_.resize(end);
}

std::string Traffic::with(const std::map<std::string, std::int64_t>& values) const {
    std::string text = text_;
    for (auto word = words_.rbegin(); word != words_.rend(); ++word)
        if (values.contains(word->name) && word->start < text_.size())
            text.replace(word->start, word->name.size(), std::to_string(values.at(word->name)));
    return values.empty() ? text : text.substr(0, text.find_last_not_of(", \t\n") + 1);
}

std::string Traffic::draw(std::uint64_t seed, int number) const {
    std::seed_seq seeds{seed, seed >> 32, static_cast<std::uint64_t>(number)};
    std::mt19937_64 random(seeds);
    std::map<std::string, std::int64_t> values;
    for (const auto& [name, size] : sizes_)
        values[name] = size.low + static_cast<std::int64_t>(
                                      random() % (static_cast<std::uint64_t>(size.high - size.low) + 1));
    return with(values);
}

std::string Traffic::largest() const {
    std::map<std::string, std::int64_t> values;
    for (const auto& [name, size] : sizes_)
        values[name] = size.high;
    return with(values);
}

} // namespace fusescope::inputs
