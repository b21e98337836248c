#include "core/run/strategy.h"

#include "core/inputs/scanner.h"
#include "core/support/text.h"

namespace fusescope::run {
namespace {

using inputs::Scanner;
using inputs::Spec;

/// Each specialization nests a plan inside the last one.
constexpr int maxTotalDepth = 500;

StrategyStep readStep(Scanner& scanner, int& total) {
    const bool inPair = scanner.accept("(");
    const std::size_t start = scanner.offset();
    const auto quoted = scanner.quoted();
    const std::string name = lowerCase(quoted ? *quoted : scanner.word());
    if (name != "static" && name != "dynamic")
        scanner.failAt(start, "Expected static or dynamic, as in static:2,dynamic:10.");
    if (inPair ? !scanner.acceptComma() : !scanner.accept(":") && !scanner.accept("="))
        scanner.fail(concat("Expected a depth, as in ", name, ":2."));
    const std::size_t depthStart = scanner.offset();
    const auto depth = scanner.number();
    if (!depth || depth->kind != Spec::Kind::Int || depth->integer < 0 ||
        depth->integer > maxTotalDepth - total)
        scanner.failAt(depthStart, concat("A depth is a whole number, and the depths add up to at most ",
                                          maxTotalDepth, '.'));
    if (inPair)
        scanner.expect(")");
    total += static_cast<int>(depth->integer);
    return {name == "dynamic", static_cast<int>(depth->integer)};
}

} // namespace

std::vector<StrategyStep> parseStrategy(std::string_view text) {
    Scanner scanner(text);
    const bool inList = scanner.accept("[");
    std::vector<StrategyStep> strategy;
    int total = 0;
    do
        strategy.push_back(readStep(scanner, total));
    while (scanner.acceptComma() && !scanner.atEnd() && !scanner.sees("]"));
    if (inList)
        scanner.expect("]");
    if (!scanner.atEnd())
        scanner.fail("Expected ',' or the end.");
    return strategy;
}

std::string printStrategy(const std::vector<StrategyStep>& strategy) {
    std::vector<std::string> steps;
    steps.reserve(strategy.size());
    for (const StrategyStep& step : strategy)
        steps.push_back(concat(step.dynamic ? "dynamic:" : "static:", step.depth));
    return join(steps, ",");
}

} // namespace fusescope::run
