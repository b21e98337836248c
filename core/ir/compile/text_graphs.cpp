#include "core/ir/compile/text_graphs.h"

#include "core/ir/kinds.h"
#include "core/support/text.h"

#include <algorithm>
#include <charconv>

namespace fusescope::ir {
namespace {

bool isInIdentifier(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// `f32[8, 128][128, 1]cpu` as TorchScript prints it.
std::string tensorTypeOf(std::string_view printed) {
    static const std::map<std::string_view, std::string_view> dtypes{
        {"f16", "Half"}, {"bf16", "BFloat16"}, {"f32", "Float"}, {"f64", "Double"}, {"b8", "Bool"},
        {"u8", "Byte"},  {"i8", "Char"},       {"i16", "Short"}, {"i32", "Int"},    {"i64", "Long"}};
    const std::vector<std::string_view> parts = split(printed, ']');
    const auto dtype = dtypes.find(printed.substr(0, printed.find('[')));
    if (dtype == dtypes.end() || parts.size() < 2)
        return printed.starts_with("Sym") ? "SymInt" : "Tensor";
    const std::string_view sizes = textBetween(printed, "[", "]");
    std::vector<std::string> fields{std::string(sizes)};
    if (parts.size() > 2)
        fields.insert(fields.end(), {concat("strides=", parts[1], ']'), concat("device=", parts[2])});
    std::erase(fields, "");
    return concat(dtype->second, '(', join(fields, ", "), ')');
}

std::string kindOfExpression(std::string_view code, bool startsWithValue) {
    const std::size_t end =
        std::ranges::find_if(code, [](char each) { return !isInIdentifier(each) && each != '.'; }) -
        code.begin();
    const std::string_view head = code.substr(0, end);
    if (code.substr(end).starts_with('('))
        return startsWithValue ? concat("Tensor::", head.substr(head.rfind('.') + 1)) : kindOfCallee(head);
    if (code.substr(end).starts_with('['))
        return "operator::getitem";
    static const std::pair<const char*, const char*> operators[] = {
        {" += ", "iadd"}, {" ** ", "pow"},    {" // ", "floordiv"}, {" + ", "add"}, {" - ", "sub"},
        {" * ", "mul"},   {" / ", "truediv"}, {" @ ", "matmul"},    {" % ", "mod"}, {" == ", "eq"},
        {" != ", "ne"},   {" >= ", "ge"},     {" <= ", "le"},       {" > ", "gt"},  {" < ", "lt"},
        {" & ", "and_"},  {" | ", "or_"},     {"~", "invert"},      {"-", "neg"}};
    for (const auto& [sign, name] : operators)
        if (contains(code, sign))
            return concat("operator::", name);
    return std::string(kind::getAttr);
}

} // namespace

std::string_view textBetween(std::string_view text, std::string_view before, std::string_view after) {
    const std::size_t start = text.find(before);
    const std::size_t end = start == text.npos ? start : text.find(after, start + before.size());
    return end == text.npos ? std::string_view()
                            : text.substr(start + before.size(), end - start - before.size());
}

std::vector<std::string_view> namesIn(std::string_view code) {
    std::vector<std::string_view> names;
    for (std::size_t start = 0, end = 0; start < code.size(); start = end + 1) {
        for (end = start; end < code.size() && isInIdentifier(code[end]);)
            ++end;
        if (end > start && !isDigit(code[start]) && (start == 0 || code[start - 1] != '.'))
            names.push_back(code.substr(start, end - start));
    }
    return names;
}

std::string kindOfCallee(std::string_view callee) {
    const std::vector<std::string_view> parts =
        split(callee.substr(callee.starts_with("torch.ops.") ? 10 : 0), '.');
    if (parts.size() > 1 && (callee.starts_with("torch.ops.") || parts[0] == "aten"))
        return concat(parts[0], "::", parts[1]);
    return concat(parts[0] == "extern_kernels" ? "aten"
                  : parts.size() > 1           ? parts[0]
                                               : "operator",
                  "::", parts.back());
}

std::pair<std::string, std::string> planAndFunctionName(std::string_view name) {
    constexpr std::string_view resumed = "torch_dynamo_resume_in_";
    if (!name.starts_with(resumed) || !contains(name, "_at_"))
        return {std::string(name), std::string(name)};
    const std::string_view function = textBetween(name.substr(name.rfind(resumed)), resumed, "_at_");
    return {concat(function, " after line ", name.substr(name.rfind('_') + 1)), std::string(function)};
}

LocationId TextGraphs::locate(std::string_view path, int line, std::string_view function,
                              std::string_view code, LocationId caller) {
    line = std::max(line, 0);
    SourceId& source = lines_[{std::string(path), line}];
    if (source == 0)
        source = program_.sources.add({SourceKind::Missing, std::string(path), line});
    if (!code.empty())
        program_.sources[source] = {SourceKind::Saved, std::string(path), line, std::string(code)};
    const std::string name = planAndFunctionName(function).second;
    LocationId& frame = frames_[{caller, source, name}];
    return frame = frame != 0 ? frame : program_.locations.add({caller, source, line, name});
}

TextGraphs::PlanState& TextGraphs::stateOf(PlanId plan) {
    PlanState& state = plans_[plan];
    if (state.entry == 0) {
        state.entry = program_.nodes.add({});
        state.exit = program_.nodes.add({});
    }
    return state;
}

void TextGraphs::endWith(const GraphBreak& broken) {
    PlanState& state = stateOf(broken.plan);
    state.ending = {{"graph_break", "true"}};
    program_.nodes[state.exit].location = broken.location;
}

ValueId TextGraphs::addValue(std::string_view name) {
    const int earlier = valueNames_[std::string(name)]++;
    return program_.values.add(earlier == 0 ? std::string(name) : concat(name, '.', earlier));
}

TypeId TextGraphs::typeOf(std::string_view text) {
    auto known = types_.find(text);
    if (known == types_.end())
        known = types_.emplace(text, program_.types.add(tensorTypeOf(text))).first;
    return known->second;
}

void TextGraphs::addPass(PlanId plan, std::vector<Output> arguments, const Snapshot& body,
                         std::vector<ValueId> results, std::string name, Stage stage) {
    const PlanState& state = stateOf(plan);
    Snapshot graph{program_.versions.add(
        {.id = state.entry, .kind = std::string(kind::param), .outputs = std::move(arguments)})};
    graph.insert(graph.end(), body.begin(), body.end());
    graph.push_back(program_.versions.add({.id = state.exit,
                                           .kind = std::string(kind::result),
                                           .attributes = state.ending,
                                           .inputs = std::move(results)}));
    program_.passes.add({plan, std::move(name), stage, program_.graphs.add(std::move(graph))});
}

/// Such as `add: "f32[8][1]cpu" = relu + x;  relu = None`.
void TextGraphs::addStatement(PlanId plan, std::string_view statement, LocationId line, Stage stage,
                              Snapshot& body) {
    PlanState& state = stateOf(plan);
    const std::size_t equals = statement.find(
        " = ", statement.substr(0, statement.find(' ')).ends_with(':') ? statement.find("\" ") : 0);
    const std::vector<std::string_view> defined = namesIn(statement.substr(0, statement.find_first_of(": ")));
    if (equals == statement.npos || defined.size() != 1)
        return;
    const std::string_view code = statement.substr(equals + 3, statement.find(";  ", equals) - equals - 3);
    if (const auto same = state.nodes.find(code); same != state.nodes.end()) {
        state.nodes[std::string(defined[0])] = same->second;
        return;
    }
    Node node;
    const std::vector<std::string_view> names = namesIn(code);
    for (const std::string_view name : names)
        if (const auto read = state.nodes.find(name);
            read != state.nodes.end() && name != defined[0] &&
            std::ranges::count(node.inputs, read->second.output.value) == 0)
            node.inputs.push_back(read->second.output.value);
    node.kind = kindOfExpression(code, !names.empty() && state.nodes.contains(names[0]) &&
                                           code.starts_with(names[0]));
    Known& known = state.nodes[std::string(defined[0])];
    const bool isInGraphAlready = known.version != 0 && std::ranges::count(body, known.version) > 0;
    if (known.version == 0 || isInGraphAlready || program_.versions[known.version].kind != node.kind) {
        const PlanId forward =
            program_.plans[plan].kind == PlanKind::Backward ? program_.plans[plan].parent : plan;
        auto& traced = stateOf(forward).traced;
        const auto origin = stage != Stage::Dynamo && line != 0 ? traced.find(line) : traced.end();
        known = {program_.nodes.add(
                     {origin == traced.end() ? std::vector<NodeId>() : std::vector{origin->second}, line}),
                 {addValue(defined[0])}};
        if (stage == Stage::Dynamo)
            traced.try_emplace(line, known.id);
    }
    known.output.type = typeOf(textBetween(statement.substr(0, equals + 1), "\"", "\""));
    node.id = known.id;
    node.outputs = {known.output};
    if (known.version == 0 || program_.versions[known.version] != node)
        known.version = program_.versions.add(std::move(node));
    body.push_back(known.version);
}

void TextGraphs::addFxGraph(PlanId plan, std::string_view text, std::string name, Stage stage) {
    PlanState& state = stateOf(plan);
    const std::size_t opening = text.find("def forward(");
    const std::size_t closing = text.find("):\n", opening);
    if (closing == text.npos)
        return;
    // Each argument is `name: "type"`, and a comment may follow it.
    std::vector<Output> arguments;
    const std::vector<std::string_view> pieces = split(text.substr(opening, closing - opening), '"');
    for (std::size_t at = 0; at + 1 < pieces.size(); at += 2) {
        const std::vector<std::string_view> names = namesIn(pieces[at]);
        if (names.empty())
            continue;
        Known& known = state.nodes[std::string(names.back())];
        known = {0,
                 {known.id == 0 && known.output.value != 0 ? known.output.value : addValue(names.back()),
                  typeOf(pieces[at + 1])}};
        arguments.push_back(known.output);
    }
    Snapshot body;
    std::vector<ValueId> results;
    LocationId line = 0;
    for (const std::string_view whole : split(text.substr(closing + 3), '\n')) {
        const std::string_view statement = trim(whole);
        if (statement.starts_with("return ")) {
            for (const std::string_view each : namesIn(statement))
                if (const auto known = state.nodes.find(each); known != state.nodes.end())
                    results.push_back(known->second.output.value);
            break;
        }
        if (const std::string_view place = textBetween(statement, "# File: ", ", code:");
            contains(place, " in ")) {
            const std::string_view file = place.substr(0, place.rfind(" in "));
            int number = 0;
            std::from_chars(file.data() + file.rfind(':') + 1, file.data() + file.size(), number);
            line = locate(file.substr(0, file.rfind(':')), number, place.substr(file.size() + 4),
                          trim(statement.substr(statement.find(", code:") + 7)));
        } else if (statement.starts_with("# No stacktrace")) {
            line = 0;
        } else if (!statement.starts_with('#')) {
            addStatement(plan, statement, line, stage, body);
        }
    }
    addPass(plan, std::move(arguments), body, std::move(results), std::move(name), stage);
}

} // namespace fusescope::ir
