#include "sessions/lists.h"

#include "core/run/run.h"
#include "core/support/error.h"

#include <nlohmann/json.hpp>

namespace fusescope::sessions::format {
namespace {

using Json = nlohmann::json;

// The fields of a list's element, which is stored as an array of them.
auto fields(ir::Attribute& item) {
    return std::tie(item.name, item.value);
}
auto fields(ir::Output& item) {
    return std::tie(item.value, item.type);
}
auto fields(run::Parameter& item) {
    return std::tie(item.name, item.type, item.defaultValue);
}

template <class Item>
Json toJson(Item item) {
    if constexpr (requires { fields(item); })
        return std::apply([](const auto&... field) { return Json::array({field...}); }, fields(item));
    else
        return item;
}

void fromJson(const Json& json, std::string& text) {
    json.get_to(text);
}

template <std::integral Number>
void fromJson(const Json& json, Number& number) {
    if (!json.is_number_integer() || json < std::numeric_limits<Number>::min() ||
        json > std::numeric_limits<Number>::max())
        throw UserError("a list holds something other than an integer in range");
    json.get_to(number);
}

template <class Item>
void fromJson(const Json& json, Item& item) {
    std::size_t index = 0;
    std::apply([&](auto&... field) { (fromJson(json.at(index++), field), ...); }, fields(item));
}

Json parseArray(std::string_view text) {
    Json json = Json::parse(text, nullptr, false);
    if (!json.is_array())
        throw UserError("a list is not a JSON array");
    return json;
}

} // namespace

template <class List>
std::string JsonList<List>::encode(const List& list) {
    if (list.empty())
        return "[]";
    Json json = Json::array();
    for (const auto& item : list)
        json.push_back(toJson(item));
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <class List>
List JsonList<List>::decode(std::string_view text) {
    List list{};
    if (text.empty() || text == "[]")
        return list;
    const Json json = parseArray(text);
    if constexpr (requires { list.resize(0); })
        list.resize(json.size());
    try {
        for (std::size_t index = 0; index < list.size(); ++index)
            fromJson(json.at(index), list[index]);
    } catch (const Json::exception&) {
        throw UserError("a list has the wrong shape");
    }
    return list;
}

std::string encodeSpans(const ir::Snapshot& graph) {
    Json json = Json::array();
    for (std::size_t first = 0, last = 0; first < graph.size(); first = ++last) {
        while (last + 1 < graph.size() && graph[last + 1] == graph[last] + 1)
            ++last;
        json.push_back(first == last ? Json(graph[first]) : Json::array({graph[first], graph[last]}));
    }
    return json.dump();
}

ir::Snapshot decodeSpans(std::string_view text, Id rows) {
    ir::Snapshot graph;
    for (const Json& span : parseArray(text)) {
        const bool isPair = span.is_array() && span.size() == 2;
        Id first = 0;
        Id last = 0;
        fromJson(isPair ? span[0] : span, first);
        fromJson(isPair ? span[1] : span, last);
        if (first < 1 || last < first || last > rows || std::ssize(graph) + (last - first) >= rows)
            throw UserError("a graph names node versions that do not exist, or names one twice");
        for (Id version = first; version <= last; ++version)
            graph.push_back(version);
    }
    graph.shrink_to_fit();
    return graph;
}

template struct JsonList<std::array<int, 3>>;
template struct JsonList<std::vector<Id>>;
template struct JsonList<std::vector<std::int64_t>>;
template struct JsonList<std::vector<std::string>>;
template struct JsonList<std::vector<ir::Attribute>>;
template struct JsonList<std::vector<ir::Output>>;
template struct JsonList<std::vector<run::Parameter>>;

} // namespace fusescope::sessions::format
