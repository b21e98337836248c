#include "importers/trace_event.h"

#include "core/support/text.h"
#include "core/support/unicode.h"
#include "core/support/whole_number.h"
#include "importers/json_splitter.h"
#include "importers/run_assembler.h"

#include <simdjson.h>

#include <charconv>
#include <cmath>

namespace fusescope::importers {
namespace {

namespace json = simdjson::ondemand;

static_assert(JsonSplitter::padding >= simdjson::SIMDJSON_PADDING);

/// A string's content or a number's digits, since traces write the same field either way.
std::string_view scalar(json::value value) {
    const std::string_view token = value.raw_json_token();
    if (token.starts_with('"'))
        return value.get_string();
    return token.starts_with("null") ? std::string_view() : trim(token);
}

/// PyTorch writes Windows' paths unescaped, and `torch\nn\functional.py` happens to be valid JSON. No path
/// has a control character, so the name is then taken as it stands.
std::string_view nameIn(json::value value) {
    const std::string_view token = trim(value.raw_json_token());
    const std::string_view name = scalar(value);
    const std::size_t control = token.size() > name.size() + 2 ? name.find_first_of("\n\r\t\b\f") : name.npos;
    const bool isPath =
        control != name.npos && name.find(".py", control) != name.npos && !contains(token, "\\\\");
    return isPath ? token.substr(1, token.size() - 2) : name;
}

std::array<int, 3> extents(json::value value) {
    std::array<int, 3> found{1, 1, 1};
    if (value.type() != json::json_type::array)
        return {};
    std::size_t axis = 0;
    for (json::value extent : value.get_array())
        if (axis < found.size())
            found.at(axis++) = toCount(wholeNumber(scalar(extent)).value_or(0));
    return found;
}

void readArgument(std::string_view key, json::value value, TraceEvent& event) {
    const auto number = [&] { return wholeNumber(scalar(value)); };
    const auto list = [&]() -> std::string_view {
        return value.type() == json::json_type::array ? json::array(value).raw_json().value() : "";
    };
    if (key == "correlation")
        event.correlation = static_cast<std::uint64_t>(number().value_or(0));
    else if (key == "device" || key == "Device Id")
        event.device = number();
    else if (key == "stream")
        event.stream = number();
    else if (key == "grid")
        event.launch.grid = extents(value);
    else if (key == "block")
        event.launch.block = extents(value);
    else if (key == "registers per thread")
        event.launch.registers = toCount(number().value_or(0));
    else if (key == "shared memory")
        event.launch.sharedBytes = toCount(number().value_or(0));
    else if (key == "bytes")
        event.launch.bytes = toBytes(number().value_or(0));
    else if (key == "graph id")
        event.launch.inGraph = number().value_or(0) != 0;
    else if (key == "Input Dims" || key == "Input dims")
        event.inputSizes = list();
    else if (key == "Input type")
        event.inputTypes = list();
    else if (key == "Input Strides")
        event.inputStrides = list();
    else if (key == "Concrete Inputs")
        event.inputValues = list();
    else if (key == "Call stack")
        event.callStack = value.type() == json::json_type::string ? scalar(value) : "";
    else if (key == "Sequence number")
        event.sequence = number();
    else if (key == "Fwd thread id")
        event.forwardThread = number().value_or(0);
    else if (key == "Collective name")
        event.collective.op = scalar(value);
    else if (key == "Process Group Name")
        event.collective.group = scalar(value);
    else if (key == "dtype")
        event.collective.dtype = value.type() == json::json_type::string ? scalar(value) : "";
    else if (key == "In msg nelems" || key == "Out msg nelems")
        event.collective.elements = std::max(event.collective.elements, toBytes(number().value_or(0)));
    else if (key == "Seq")
        event.collective.sequence = toBytes(number().value_or(0));
    else if (key == "Device Type")
        event.onHost = number() == 0;
    else if (key == "Bytes")
        event.bytesChanged = number();
    else if (key == "Total Allocated")
        event.bytesAllocated = number();
    else if (key == "Total Reserved")
        event.bytesReserved = number();
    else if (key == "Addr")
        event.address = static_cast<std::uint64_t>(number().value_or(0));
    else if (key == "name" || key == "inputs")
        event.label = value.type() == json::json_type::string ? scalar(value) : "";
}

TraceEvent readEvent(json::object object) {
    TraceEvent event;
    for (json::field field : object) {
        const json::raw_json_string key = field.key();
        const json::value value = field.value();
        if (key == "ph")
            event.phase = scalar(value);
        else if (key == "cat")
            event.category = scalar(value);
        else if (key == "name")
            event.name = nameIn(value);
        else if (key == "pid")
            event.process = scalar(value);
        else if (key == "tid")
            event.thread = scalar(value);
        else if (key == "ts")
            event.startNs = microsecondsToNs(scalar(value));
        else if (key == "dur")
            event.durationNs = std::max<std::int64_t>(0, microsecondsToNs(scalar(value)).value_or(0));
        else if (key == "args" && field.value().type() == json::json_type::object)
            for (json::field argument : field.value().get_object()) {
                const std::string_view name = argument.unescaped_key();
                readArgument(name, argument.value(), event);
            }
    }
    return event;
}

/// PyTorch has written names unescaped: with Windows' backslashes, tabs, and bytes that are not UTF-8.
std::string repaired(std::string_view written) {
    const std::string text = validUtf8(written);
    std::string fixed;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto code = static_cast<unsigned char>(text[at]);
        if (code == '\\' && at + 1 < text.size() && (text[at + 1] == '"' || text[at + 1] == '\\'))
            fixed += text.substr(at++, 2);
        else if (code == '\\')
            fixed += "\\\\";
        else
            fixed += code < ' ' ? ' ' : text[at];
    }
    return fixed;
}

} // namespace

struct TraceEventParser::State {
    json::parser parser;
    std::string repairedText;

    std::optional<TraceEvent> parse(std::string_view text) try {
        json::document document =
            parser.iterate(text.data(), text.size(), text.size() + JsonSplitter::padding);
        return readEvent(document.get_object());
    } catch (const simdjson::simdjson_error&) {
        return std::nullopt;
    }
};

TraceEventParser::TraceEventParser() : state_(std::make_unique<State>()) {}
TraceEventParser::~TraceEventParser() = default;

std::optional<TraceEvent> TraceEventParser::parse(std::string_view text) {
    if (!text.starts_with('{'))
        return std::nullopt;
    if (auto event = state_->parse(text))
        return event;
    std::string& second = state_->repairedText = repaired(text);
    second.append(JsonSplitter::padding, ' ');
    return state_->parse({second.data(), second.size() - JsonSplitter::padding});
}

std::optional<std::int64_t> microsecondsToNs(std::string_view number) {
    constexpr std::int64_t limit = maxTraceTimeNs / 1000;
    const std::size_t point = std::min(number.find('.'), number.size());
    const std::string_view fraction = number.substr(std::min(point + 1, number.size()));
    const auto whole = wholeNumber(number.substr(0, point));
    if (whole && *whole > -limit && *whole < limit && std::ranges::all_of(fraction, isDigit)) {
        std::int64_t tenthsOfNs = 0;
        for (std::size_t place = 0; place < 4; ++place)
            tenthsOfNs = tenthsOfNs * 10 + (place < fraction.size() ? fraction[place] - '0' : 0);
        return *whole * 1000 + (number.starts_with('-') ? -1 : 1) * ((tenthsOfNs + 5) / 10);
    }
    long double value = 0;           // For an exponent: it has the 64 bits that nanoseconds since 1970 need.
    const std::string ended(number); // For this type, GCC 12's from_chars looks for a closing null.
    const char* end = ended.c_str() + ended.size();
    const auto result = std::from_chars(ended.c_str(), end, value);
    if (result.ec != std::errc() || result.ptr != end || !(std::abs(value) < limit))
        return std::nullopt;
    return std::llround(value * 1000);
}

} // namespace fusescope::importers
