#include "core/ir/compile/failed_guard.h"

#include "core/ir/tensor_type.h"
#include "core/support/text.h"

#include <regex>

namespace fusescope::ir {
namespace {

/// std::regex recurses for each character.
constexpr std::size_t longestGuard = 500;

/// Such as "tensor 'x' size mismatch at index 0. expected 8, actual 12".
FailedGuard readTensorGuard(const std::smatch& parts) {
    const std::string name = parts[1];
    const std::string what = parts[2];
    FailedGuard guard{"shape", concat("the ", what, " of ", name), parts[4], parts[5]};
    if (parts[3].matched)
        guard.subject = concat(what, ' ', parts[3], " of ", name);
    if (what == "stride") {
        guard.property = "strides";
    } else if (what == "dtype") {
        guard = {what, guard.subject, shortDtype(guard.expected), shortDtype(guard.actual)};
    } else if (what == "requires_grad") {
        const bool wanted = guard.expected.ends_with('1');
        guard = {what, name + ".requires_grad", wanted ? "True" : "False", wanted ? "False" : "True"};
    } else if (what == "dispatch key set") {
        const auto device = [](const std::string& keys) { return contains(keys, "CUDA") ? "cuda" : "cpu"; };
        const bool hasMoved = contains(guard.expected, "CUDA") != contains(guard.actual, "CUDA");
        guard.property = hasMoved ? "device" : "state";
        if (hasMoved)
            guard = {"device", "the device of " + name, device(guard.expected), device(guard.actual)};
    } else if (what.starts_with("device")) {
        guard.property = "device";
    }
    return guard;
}

/// "x.size()[0]" gives "size 0 of x".
FailedGuard aboutExpression(const std::string& subject, std::string expected) {
    static const std::regex measure(R"((.*)\.(size|stride)\(\)\[(\d+)\])");
    if (std::smatch parts; std::regex_match(subject, parts, measure))
        return {parts[2] == "size" ? "shape" : "strides", concat(parts[2], ' ', parts[3], " of ", parts[1]),
                std::move(expected)};
    // Dynamo has no name for a value that was on Python's stack at a graph break.
    return {contains(subject, ".size()") ? "shape" : "value",
            subject.starts_with("___stack") ? "the value at the graph break" : subject, std::move(expected)};
}

} // namespace

FailedGuard readFailedGuard(std::string_view given) {
    static const std::regex tensor(
        R"(tensor '(.*)' (.*?) mismatch(?: at index (\d+))?\. expected (.*?)(?:, actual (.*))?)");
    static const std::regex object(R"((?:not )?___check_(obj|type)_id\((.*?), \d+\).*)");
    static const std::regex bound(R"((-?\d+) (<=?) (.*?)(?: and .* <= (\d+))?)");
    static const std::regex comparison(R"((.*?) (==|is not|is|!=|<=|>=|<|>) (.*))");
    static const std::string state = "GLOBAL_STATE changed:";

    const std::string text(given.substr(0, longestGuard));
    std::smatch parts;
    if (std::regex_match(text, parts, tensor))
        return readTensorGuard(parts);
    if (text.starts_with(state))
        return {"state", std::string(trim(given.substr(state.size()))), "as it was", "changed"};
    if (std::regex_match(text, parts, object))
        return {"identity", parts[2], parts[1] == "obj" ? "the same object" : "the same type"};
    if (std::regex_match(text, parts, bound))
        return aboutExpression(parts[3], concat(parts[2] == "<" ? "over " : "at least ", parts[1],
                                                parts[4].matched ? " and at most " : "", parts[4]));
    if (std::regex_match(text, parts, comparison))
        return aboutExpression(parts[1], parts[2] == "==" || parts[2] == "is" ? parts[3].str()
                                         : parts[2] == "is not" ? "anything but " + parts[3].str()
                                                                : concat(parts[2], ' ', parts[3]));
    return {"state", text, "true", "false"};
}

} // namespace fusescope::ir
