// Dynamo explains a recompilation only as the text of the guard that failed. A table of patterns turns that
// text into the value that changed, what was expected and what was found.

#include "core/ir/compile/failed_guard.h"

#include "core/ir/compile/text_graphs.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"

#include <algorithm>
#include <optional>
#include <regex>

namespace fusescope::ir {
namespace {

/// std::regex recurses for each character.
constexpr std::size_t longestGuard = 500;

/// Dynamo's way to a value, as the user's code would spell it.
std::string usersName(std::string source) {
    static const std::pair<std::regex, const char*> spellings[] = {
        {std::regex(R"(\._modules\['(\d+)'\])"), "[$1]"},
        {std::regex(R"(\.(?:_modules|_parameters|_buffers|__dict__)\['(\w+)'\])"), ".$1"},
        {std::regex(R"(^(?:___from_numpy|___as_tensor)\((.*)\)(?:\.item\(\))?)"), "$1"},
        {std::regex(R"(dict\.__getitem__\((.*), ([^,]*)\))"), "$1[$2]"},
        {std::regex(R"(\[list\(dict\.keys\(.*\)\)\[(\d+)\]\])"), "[key $1]"},
        {std::regex(R"(^kwargs\['(\w+)'\])"), "$1"},
        {std::regex(R"(\._orig_mod\b|^__import_)"), ""},
        {std::regex("_dot_"), "."},
        {std::regex(R"(^(.*)\.__closure__\[\d+\]\.cell_contents$)"), "a variable in the closure of $1"},
        // Dynamo has no name for a value that was on Python's stack at a graph break.
        {std::regex(R"(^___stack\d+.*)"), "the value at the graph break"},
    };
    for (const auto& [dynamos, users] : spellings)
        source = std::regex_replace(source, dynamos, users);
    return source;
}

std::string lastName(const std::string& dotted) {
    return dotted.substr(dotted.rfind('.') + 1);
}

/// Such as "tensor 'x' size mismatch at index 0. expected 8, actual 12".
FailedGuard readTensorGuard(const std::smatch& parts) {
    const std::string name = usersName(parts[1]);
    const std::string what = parts[2];
    const std::string expected = parts[4];
    const std::string actual = parts[5];
    const std::string subject =
        parts[3].matched ? concat(what, ' ', parts[3], " of ", name) : concat("the ", what, " of ", name);
    if (what == "size" || what == "stride" || what == "rank")
        return {what == "size"   ? Differs::Size
                : what == "rank" ? Differs::Rank
                                 : Differs::Stride,
                subject, expected, actual, parts[1]};
    if (what == "dtype")
        return {Differs::Dtype, subject, shortDtype(expected), shortDtype(actual)};
    if (what == "requires_grad")
        return {Differs::RequiresGrad, name + ".requires_grad", expected.ends_with('1') ? "True" : "False",
                expected.ends_with('1') ? "False" : "True"};
    if (what != "dispatch key set")
        return {what.starts_with("device") ? Differs::Device : Differs::Other, subject, expected, actual};
    const auto differs = [&](const char* key) { return contains(expected, key) != contains(actual, key); };
    const auto device = [](const std::string& keys) { return contains(keys, "CUDA") ? "cuda" : "cpu"; };
    if (differs("CUDA"))
        return {Differs::Device, "the device of " + name, device(expected), device(actual)};
    return {Differs::Mode, differs("Autocast")   ? "autocast"
                           : differs("Autograd") ? concat("whether ", name, " is under inference mode")
                                                 : "the kind of tensor that " + name + " is"};
}

std::optional<FailedGuard> readSizeGuard(const std::string& text) {
    static const std::regex measure(R"(([^\s(]+)\.(size|stride)\(\)\[(\d+)\])");
    static const std::regex bounds(R"((?:(-?\d+) <= )?(\S+)(?: <= (\d+))?(?: and \S+ <= (\d+))?)");
    std::smatch first;
    if (!std::regex_search(text, first, measure))
        return std::nullopt;
    const auto inWords = [](const std::smatch& parts) {
        return concat(parts[2], ' ', parts[3], " of ", usersName(parts[1]));
    };
    FailedGuard guard{first[2] == "size" ? Differs::SizeRange : Differs::Stride, inWords(first), "", "",
                      first[1]};
    const std::string rest = first.suffix();
    const std::string other = first.prefix().length() == 0 && rest.starts_with(" == ") ? rest.substr(4) : "";
    if (std::smatch parts; std::regex_match(text, parts, bounds) && parts[2] == first.str()) {
        // The largest 32-bit index is no bound that a program meets.
        const std::string most = concat(parts[3], parts[4]);
        const bool hasMost = !most.empty() && most.size() < 10;
        guard.expected = concat(parts[1].matched ? concat("at least ", parts[1]) : "",
                                parts[1].matched && hasMost ? " and " : "", hasMost ? "at most " + most : "");
    } else if (std::regex_match(other, parts, measure)) {
        guard.differs = first[2] == "size" ? Differs::EqualSizes : guard.differs;
        guard.expected = "the same as " + inWords(parts);
        guard.isRelation = true;
    } else if (!other.empty() && std::ranges::all_of(other, isDigit)) {
        guard.differs = first[2] == "size" ? Differs::Size : guard.differs;
        guard.expected = other;
    } else {
        guard.expected = concat("such that ", usersName(text));
        guard.isRelation = std::regex_search(rest, measure);
    }
    return guard;
}

FailedGuard readComparison(const std::smatch& parts) {
    const std::string subject = usersName(parts[1]);
    const std::string relation = parts[2];
    const std::string value = parts[3];
    if (value == "None")
        return {Differs::Presence, subject, relation == "is not" ? "anything but None" : value};
    if (relation == "is" && value != "True" && value != "False")
        return {Differs::Aliasing, concat("whether ", subject, " and ", usersName(value), " are one object")};
    const bool isNumber = value.find_first_not_of("-0123456789.e") == value.npos;
    return {subject.ends_with(".training") ? Differs::Training
            : isNumber                     ? Differs::Number
                                           : Differs::Value,
            subject, relation == "==" || relation == "is" ? value : concat(relation, ' ', value)};
}

struct Form {
    std::regex pattern;
    FailedGuard (*read)(const std::smatch&);
};

/// The first that matches all of a guard's text counts.
const std::vector<Form>& forms() {
    using Parts = const std::smatch&;
    static const auto keys = [](Parts parts) {
        return FailedGuard{Differs::Keys, "the keys of " + usersName(parts[1])};
    };
    static const auto length = [](Parts parts) {
        return FailedGuard{Differs::Length, concat("len(", usersName(parts[1]), ')'),
                           parts[2].matched ? parts[2].str() : "0"};
    };
    static const auto attribute = [](Parts parts) {
        return FailedGuard{Differs::Attribute, concat("whether ", usersName(parts[1]), " has ", parts[2])};
    };
    static const std::vector<Form> all{
        {std::regex(R"(tensor '(.*)' (.*?) mismatch(?: at index (\d+))?\. expected (.*?)(?:, actual (.*))?)"),
         readTensorGuard},
        {std::regex(R"(expected type of '(.*)' to be .*found <class '(.*)'>)"),
         [](Parts parts) {
             return parts[2] == "NoneType"
                        ? FailedGuard{Differs::Presence, usersName(parts[1]), "a tensor", "None"}
                        : FailedGuard{Differs::Subclass, "the type of " + usersName(parts[1]), "",
                                      lastName(parts[2])};
         }},
        {std::regex(R"(GLOBAL_STATE changed: *(.*?) *)"),
         [](Parts parts) {
             return FailedGuard{Differs::Mode, parts[1]};
         }},
        {std::regex(R"(.*(?:torch_function_mode_stack|CURRENT_DEVICE).*)"),
         [](Parts) {
             return FailedGuard{Differs::Mode, "the default device or another TorchFunctionMode"};
         }},
        {std::regex(R"(.*(?:functorch_state|_current_level|top_saved_tensors_hooks).*)"),
         [](Parts) {
             return FailedGuard{Differs::Mode, "the torch.func transforms or autograd hooks around the call"};
         }},
        {std::regex(R"(Duplicate tensors? found:? *(.*))"),
         [](Parts parts) {
             return FailedGuard{Differs::Aliasing, concat("which of ", parts[1], " are one tensor")};
         }},
        // A guard on the sizes of x._base raises this when x has no base.
        {std::regex("'NoneType' object has no attribute '(?:size|stride|storage_offset)'"),
         [](Parts) {
             return FailedGuard{Differs::View, "whether an input is a view of another tensor"};
         }},
        {std::regex("BACKEND_MATCH.*"),
         [](Parts) {
             return FailedGuard{Differs::Backend, "the backend or its options"};
         }},
        {std::regex("Cache line invalidated because (.*) got deallocated"),
         [](Parts parts) {
             return FailedGuard{Differs::Object, usersName(parts[1]), "the same object"};
         }},
        {std::regex(R"(___check_type_id\((.*?), \d+\)(?:, type=<\w+ '(.*)'>)?.*)"),
         [](Parts parts) {
             return FailedGuard{Differs::Type, "the type of " + usersName(parts[1]), lastName(parts[2])};
         }},
        {std::regex(
             R"(___check_obj_id\((.*?)(?:\.__code__, \d+\)|, \d+\), type=<(?:built-in|function|class '(?:builtin_)?function)).*)"),
         [](Parts parts) {
             return FailedGuard{Differs::Function, "the function " + usersName(parts[1])};
         }},
        {std::regex(R"(___check_obj_id\((.*\.training), \d+\).*)"),
         [](Parts parts) {
             return FailedGuard{Differs::Training, usersName(parts[1])};
         }},
        {std::regex(R"((?:not )?___check_obj_id\((.*?), \d+\).*)"),
         [](Parts parts) {
             return FailedGuard{Differs::Object, usersName(parts[1]), "the same object"};
         }},
        {std::regex(R"((?:not )?hasattr\((.*), '(\w+)'\))"), attribute},
        {std::regex(R"((?:not )?___dict_contains\('(\w+)', (.*)\.__dict__\))"),
         [](Parts parts) {
             return FailedGuard{Differs::Attribute,
                                concat("whether ", usersName(parts[2]), " has ", parts[1])};
         }},
        {std::regex(R"(getattr failed on source (.*)\.(\w+))"), attribute},
        {std::regex(R"((?:not )?___dict_contains\(.*?, (.*)\))"), keys},
        {std::regex(R"((?:not )?(?:frozen)?set\.__contains__\((.*), .*\))"), keys},
        {std::regex(R"(list\((?:dict\.keys\()?(.*?)(?:\.keys\()?\)\)(?:\[\d+\])? == .*)"), keys},
        {std::regex(R"(___dict_version\((.*)\) == .*)"), keys},
        {std::regex(R"((?:Key|Index)Error on (.*)\[.*\])"), keys},
        // A dictionary's guard fails with the opposite of what it wants.
        {std::regex(R"((?:len|\w+\.__len__|___tuple_iterator_len)\((.*)\) [=!]= (\d+))"), length},
        {std::regex(R"(not ([\w.\[\]']+))"), length},
    };
    return all;
}

} // namespace

const char* FailedGuard::property() const {
    switch (differs) {
    case Differs::Size:
    case Differs::SizeRange:
    case Differs::EqualSizes:
    case Differs::Rank:
        return "shape";
    case Differs::Stride:
    case Differs::View:
        return "strides";
    case Differs::Dtype:
        return "dtype";
    case Differs::Device:
        return "device";
    case Differs::RequiresGrad:
        return "requires_grad";
    case Differs::Training:
    case Differs::Number:
    case Differs::Value:
    case Differs::Presence:
    case Differs::Length:
        return "value";
    case Differs::Subclass:
    case Differs::Type:
    case Differs::Function:
    case Differs::Object:
        return "identity";
    default:
        return "state";
    }
}

FailedGuard readFailedGuard(std::string_view given) {
    static const std::regex numberInRange(R"((-?\d+ <=? )(\S+)( <=? -?\d+)?)");
    static const std::regex comparison(R"(([^\s]*?) (==|is not|is|!=|<=|>=|<|>) (.*))");
    // Dynamo spells an attribute like this where its class, such as a config of Transformers, hooks lookups.
    static const std::regex hooked(R"(object\.__getattribute__\(([^(),]+), '(\w+)'\))");
    const std::string text = std::regex_replace(std::string(given.substr(0, longestGuard)), hooked, "$1.$2");
    std::smatch parts;
    for (const Form& form : forms())
        if (std::regex_match(text, parts, form.pattern))
            return form.read(parts);
    if (const std::optional<FailedGuard> size = readSizeGuard(text))
        return *size;
    if (std::regex_match(text, parts, numberInRange))
        return {Differs::SizeRange, usersName(parts[2]), concat("such that ", usersName(text))};
    if (std::regex_match(text, parts, comparison))
        return readComparison(parts);
    return {Differs::Other, text};
}

void tidyGuard(Guard& guard) {
    const std::string whole = guard.expression.substr(0, guard.expression.find('\n'));
    std::string& text = guard.expression;
    text = trim(std::string_view(whole).substr(0, std::min(whole.find("  #"), whole.find(" (HINT:"))));
    for (const char* scope : {"L['", "G['"})
        for (std::size_t at = 0; (at = text.find(scope, at)) != text.npos && text.find("']", at) != text.npos;
             ++at)
            if (at == 0 ||
                (std::isalnum(static_cast<unsigned char>(text[at - 1])) == 0 && text[at - 1] != '_'))
                text.erase(text.find("']", at), 2).erase(at, 3);
    constexpr std::string_view cell = ".cell_contents";
    const std::string_view variable = textBetween(whole, "guard on \"", "\"");
    if (const std::size_t end = text.find(cell); !variable.empty() && end != text.npos) {
        const std::size_t start = text.find_last_of(" ('", text.find(".__closure__")) + 1;
        text.replace(start, end + cell.size() - start, variable);
        guard.cause = guard.cause == GuardCause::Unknown ? GuardCause::Closure : guard.cause;
    }
}

} // namespace fusescope::ir
