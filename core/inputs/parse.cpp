#include "core/inputs/tensor_syntax.h"
#include "core/inputs/traffic.h"
#include "core/support/text.h"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace fusescope::inputs {
namespace {

using Kind = Spec::Kind;

constexpr int maxDepth = 64;

class Parser {
public:
    explicit Parser(std::string_view text) : scanner_(text) {}

    std::vector<Argument> arguments() {
        std::vector<Argument> found;
        std::set<std::string> names;
        while (!scanner_.atEnd()) {
            const std::size_t start = scanner_.offset();
            std::string name(scanner_.word());
            if (name.empty() || !scanner_.accept("=")) {
                name.clear();
                scanner_.rewind(start);
            }
            if (name.empty() && !names.empty())
                scanner_.failAt(start, "An argument without a name cannot follow one that has a name.");
            if (!name.empty() && !names.insert(name).second)
                scanner_.failAt(start, concat(name, " is given twice."));
            found.push_back({name, value(0)});
            if (!scanner_.acceptComma() && !scanner_.atEnd())
                scanner_.fail("Expected ',' or the end.");
        }
        return found;
    }

private:
    Spec value(int depth) {
        const std::size_t start = scanner_.offset();
        if (depth > maxDepth)
            scanner_.fail(concat("Values can be nested at most ", maxDepth, " deep."));
        Spec spec = bareValue(depth);
        spec.offset = start;
        if (isShape(spec) && scanner_.sees(":"))
            spec = tensorOfShape(scanner_, spec);
        if (spec.kind == Kind::Tensor)
            readModifiers(scanner_, spec.tensor);
        return spec;
    }

    Spec bareValue(int depth) {
        const std::size_t start = scanner_.offset();
        if (scanner_.accept("["))
            return sequence(Kind::List, "]", depth);
        if (scanner_.accept("("))
            return sequence(Kind::Tuple, ")", depth);
        if (scanner_.accept("{"))
            return dictionary(depth);
        if (scanner_.accept("@"))
            return file();
        if (auto text = scanner_.quoted())
            return {.kind = Kind::String, .text = *text};
        if (auto number = scanner_.number()) {
            if (!acceptTimes(scanner_))
                return *number;
            scanner_.rewind(start);
            return tensor({});
        }
        return namedValue();
    }

    Spec tensor(TensorSpec tensor) {
        tensor.shape = readShape(scanner_);
        return {.kind = Kind::Tensor, .tensor = tensor};
    }

    Spec namedValue() {
        const std::size_t start = scanner_.offset();
        const std::string_view word = scanner_.word();
        const std::string name = lowerCase(word);
        if (name.empty())
            scanner_.fail(
                "Expected a value: a tensor such as f32[2,4], a number, a string, a list or @file.");
        if (name == "none" || name == "null")
            return {};
        if (name == "true" || name == "false")
            return {.kind = Kind::Bool, .integer = name == "true"};
        const bool hasShape = scanner_.sees("[") || scanner_.sees("(");
        if (const auto dtype = dtypeNamed(name)) {
            if (!hasShape)
                scanner_.fail(concat("Expected a shape, as in ", nameOf(*dtype), "[2,4]."));
            return tensor({.dtype = *dtype});
        }
        if (!hasShape && (name.ends_with(".npy") || name.ends_with(".pt")))
            scanner_.failAt(start, concat("A file's name follows an @, as in @", word, '.'));
        if (!hasShape)
            scanner_.failAt(start, concat("Unknown word '", word,
                                          "'. Put a string in quotes, and @ before a file's name."));
        return torchCall(name.substr(name.starts_with("torch.") ? 6 : 0), start);
    }

    Spec torchCall(const std::string& name, std::size_t start) {
        if (name == "size") {
            Spec sizes{.kind = Kind::Tuple};
            for (const std::int64_t size : readShape(scanner_))
                sizes.items.push_back({.kind = Kind::Int, .integer = size, .offset = start});
            return sizes;
        }
        if (name == "rand")
            return tensor({.fill = Fill::Range, .high = 1});
        if (name != "randn" && name != "ones" && name != "zeros")
            scanner_.failAt(start, "Unknown dtype. Use f32, f16, bf16, f64, i8, u8, i16, i32, i64 or bool.");
        return tensor({.fill = name == "ones" ? Fill::Ones : name == "zeros" ? Fill::Zeros : Fill::Random});
    }

    /// Returns whether a comma followed the item.
    bool finishItem(std::string_view closing) {
        const bool comma = scanner_.acceptComma();
        if (!comma && !scanner_.sees(closing))
            scanner_.fail(concat("Expected ',' or '", closing, "'."));
        return comma;
    }

    Spec sequence(Kind kind, std::string_view closing, int depth) {
        Spec spec{.kind = kind};
        bool comma = false;
        while (!scanner_.accept(closing)) {
            spec.items.push_back(value(depth + 1));
            comma = finishItem(closing);
        }
        const bool onlyGroups = kind == Kind::Tuple && spec.items.size() == 1 && !comma;
        return onlyGroups ? spec.items[0] : spec;
    }

    /// A bare word is a string: a shell has often taken its quotes.
    Spec key() {
        if (auto number = scanner_.number())
            return *number;
        Spec spec{.kind = Kind::String, .offset = scanner_.offset()};
        if (auto text = scanner_.quoted()) {
            spec.text = *text;
            return spec;
        }
        spec.text = scanner_.word();
        if (spec.text.empty())
            scanner_.fail("Expected a key: a string or a number.");
        if (spec.text == "True" || spec.text == "False")
            return {.kind = Kind::Bool, .integer = spec.text == "True", .offset = spec.offset};
        return spec;
    }

    Spec dictionary(int depth) {
        Spec spec{.kind = Kind::Dict};
        std::set<std::string> keys;
        while (!scanner_.accept("}")) {
            spec.items.push_back(key());
            if (!keys.insert(print(spec.items.back())).second)
                scanner_.failAt(spec.items.back().offset, "This key is given twice.");
            scanner_.expect(":");
            spec.items.push_back(value(depth + 1));
            finishItem("}");
        }
        return spec;
    }

    Spec file() {
        const auto quoted = scanner_.quoted();
        std::string path = quoted ? *quoted : std::string(scanner_.bareText());
        const bool onHost = quoted ? scanner_.accept(hostModifier) : path.ends_with(hostModifier);
        if (onHost && !quoted)
            path.resize(path.size() - hostModifier.size());
        if (path.empty())
            scanner_.fail("Expected the path of a .npy or .pt file.");
        // No shell expands a tilde after the @.
        if (const char* home = std::getenv("HOME"); home && !quoted && path.starts_with("~/"))
            path.replace(0, 1, home);
        return {.kind = Kind::File, .text = path, .tensor = {.onHost = onHost}};
    }

    Scanner scanner_;
};

} // namespace

std::vector<Argument> parse(std::string_view text) {
    const std::string fixed = Traffic(text).largest();
    return Parser(fixed).arguments();
}

} // namespace fusescope::inputs
