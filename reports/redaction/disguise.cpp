// Splits a text into words, numbers and strings, and replaces each that could be the user's. Aliases are
// remembered, so a redacted graph still reads as one graph.

#include "reports/redaction/disguise.h"

#include "core/inputs/spec.h"
#include "core/ir/kinds.h"
#include "core/ir/tensor_type.h"
#include "core/support/text.h"
#include "reports/redaction/public_words.h"

#include <algorithm>
#include <charconv>
#include <functional>

namespace fusescope::reports {
namespace {

using Text = std::string_view;

/// Axes, strides, flags and the codes of dtypes are no larger.
constexpr std::int64_t largestStructural = 16;
constexpr std::int64_t threadsInBlock = 512;

enum class Token { Word, Number, String };

bool isInWord(char letter) {
    const auto code = static_cast<unsigned char>(letter);
    return code >= 0x80 || std::isalnum(code) != 0 || letter == '_';
}

bool isDigits(Text text) {
    return !text.empty() && std::ranges::all_of(text, isDigit);
}

std::size_t lengthOfString(Text text) {
    std::size_t end = 1;
    while (end < text.size() && text[end] != '"')
        end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
}

std::size_t lengthOfNumber(Text text) {
    std::size_t end = 1;
    const auto isExponentSign = [&] {
        return (text[end] == '-' || text[end] == '+') && text[end - 1] == 'e';
    };
    while (end < text.size() && (isInWord(text[end]) || text[end] == '.' || isExponentSign()))
        ++end;
    return end;
}

std::size_t lengthOfWord(Text text, Text joiner) {
    constexpr Text unnamed = "::(anonymous namespace)";
    std::size_t end = 0;
    while (end < text.size()) {
        const Text rest = text.substr(end);
        if (isInWord(rest.front()))
            ++end;
        else if (!joiner.empty() && rest.starts_with(joiner))
            end += rest.starts_with(unnamed) ? unnamed.size() : joiner.size();
        else
            break;
    }
    return end;
}

/// Passes every token through `replace`, which also gets the text after it. Only punctuation is left alone.
/// `joiner` makes one word of a qualified name.
std::string rewrite(Text text, Text joiner, const std::function<std::string(Token, Text, Text)>& replace) {
    std::string result;
    while (!text.empty()) {
        std::size_t length = 1;
        const auto take = [&](Token token, std::size_t size) {
            length = size;
            result += replace(token, text.substr(0, size), text.substr(size));
        };
        if (text.front() == '"')
            take(Token::String, lengthOfString(text));
        else if (isDigit(text.front()))
            take(Token::Number, lengthOfNumber(text));
        else if (isInWord(text.front()))
            take(Token::Word, lengthOfWord(text, joiner));
        else
            result += text.front();
        text.remove_prefix(length);
    }
    return result;
}

Text lastPart(Text path) {
    return path.substr(path.rfind('.') + 1);
}

/// "x.1" and "x_1" give "x"; a name with no such ending gives nothing.
Text withoutNumber(Text name, char separator) {
    const std::size_t at = name.rfind(separator);
    return at != Text::npos && isDigits(name.substr(at + 1)) ? name.substr(0, at) : Text();
}

std::string asInKernels(Text name) {
    std::string spelled(withoutNumber(name, '.').empty() ? name : withoutNumber(name, '.'));
    std::ranges::replace_if(spelled, std::not_fn(isInWord), '_');
    return spelled;
}

/// NNC joins the names of a group's ops, and replaces the end of a long name with a hash.
bool isNamedAfter(const std::vector<std::string>& ops, Text kernel) {
    std::string whole = "fused";
    for (const std::string& op : ops)
        whole += concat('_', public_words::isOp(op) ? ir::unqualified(op) : "?");
    return kernel.starts_with("fused") &&
           (whole == kernel ||
            (!withoutNumber(kernel, '_').empty() && whole.starts_with(withoutNumber(kernel, '_'))));
}

} // namespace

std::size_t startOfTorchPath(Text path) {
    constexpr Text packages = "-packages/";
    const std::size_t at = path.rfind("-packages/torch/");
    return at != Text::npos ? at + packages.size() : path.starts_with("torch/") ? 0 : at;
}

Disguise::Disguise(const sessions::Session& session)
    : sizes_{concat(threadsInBlock - 1), concat(threadsInBlock), concat(INT64_MAX)} {
    for (const run::Run& run : session.runs) {
        for (const ir::Group& group : run.program.groups)
            if (isNamedAfter(group.ops, group.kernel) ||
                (run.isCompiled() && public_words::isCompilersName(group.kernel)))
                publicNames_.insert(group.kernel);
        for (const std::string& text : run.program.types) {
            if (public_words::isClass(text))
                publicNames_.emplace(lastPart(text));
            if (const auto tensor = ir::parseTensorType(text); tensor && tensor->sizes) {
                sizes_.insert(tensor->sizes->begin(), tensor->sizes->end());
                sizes_.insert(std::to_string(tensor->elements().value_or(0)));
                if (tensor->strides)
                    sizes_.insert(tensor->strides->begin(), tensor->strides->end());
            }
        }
    }
}

std::string Disguise::alias(Text word, Text stem) {
    if (public_words::isInGraphs(word))
        return std::string(word);
    std::string& known = aliases_[std::string(word)];
    if (known.empty())
        known = concat(stem, ++counts_[stem]);
    return known;
}

std::string Disguise::dotted(Text text, Text stem) {
    std::vector<std::string> parts;
    for (const Text part : split(text, '.'))
        parts.push_back(isDigits(part) ? std::string(part) : alias(part, stem));
    return join(parts, ".");
}

std::string Disguise::moduleName(Text text, int position) {
    return text == std::to_string(position) ? *positions_.emplace(text).first : alias(text, "module");
}

std::string Disguise::parameterName(Text text) {
    std::vector<std::string> parts;
    for (const Text part : split(text, '.'))
        parts.push_back(positions_.contains(part) ? std::string(part) : alias(part, "var"));
    return join(parts, ".");
}

std::string Disguise::variableName(Text text) {
    std::string name = dotted(text, "var");
    inKernels_.try_emplace(asInKernels(text), asInKernels(name));
    return name;
}

std::string Disguise::className(Text text) {
    return publicNames_.contains(text) ? std::string(text) : alias(text, "Class");
}

std::string Disguise::path(Text text) {
    if (text == "<string>")
        return std::string(text);
    if (const std::size_t start = startOfTorchPath(text); start != Text::npos)
        return concat("site-packages/", text.substr(start));
    for (const Text extension : {".py", ".pt", ".npy", ".json"})
        if (text.ends_with(extension))
            return concat(alias(text, "file"), extension);
    return alias(text, "file");
}

std::string Disguise::typeWord(Text word) {
    if (public_words::isClass(word))
        return std::string(word);
    const Text name = lastPart(word);
    if (name.size() == word.size())
        return alias(word, "name");
    return concat(dotted(word.substr(0, word.size() - name.size()), "package"), className(name));
}

std::string Disguise::type(Text text) {
    return rewrite(text, ".", [this](Token token, Text word, Text) {
        return isDigits(word)         ? std::string(word)
               : token == Token::Word ? typeWord(word)
                                      : alias(word, "name");
    });
}

std::string Disguise::number(Text digits) const {
    const Text bare = digits.substr(0, digits.find_last_not_of("flu") + 1);
    std::int64_t whole = 0;
    const auto read = std::from_chars(bare.begin(), bare.end(), whole);
    const Text fraction(read.ptr, bare.end());
    const bool isKept = fraction.empty() ? whole <= largestStructural || sizes_.contains(bare)
                                         : whole <= 1 && (fraction == "." || fraction == ".0");
    return std::string(read.ec == std::errc() && isKept ? digits : redactedNumber);
}

std::string Disguise::constant(Text text) {
    return rewrite(text, ".", [this](Token token, Text word, Text) {
        if (token != Token::String)
            return token == Token::Word ? typeWord(word) : number(word);
        word.remove_prefix(1);
        word.remove_suffix(word.ends_with('"') ? 1 : 0);
        return concat('"', alias(word, "text"), '"');
    });
}

std::string Disguise::inputSpec(Text text) try {
    using Kind = inputs::Spec::Kind;
    const std::function<void(inputs::Spec&)> hide = [&](inputs::Spec& spec) {
        const bool isNumber = spec.kind == Kind::Int || spec.kind == Kind::Float;
        if (isNumber && constant(inputs::print(spec)) != inputs::print(spec))
            spec = {.kind = Kind::String, .text = std::string(redactedNumber)};
        else if (spec.text != redactedNumber)
            spec.text = spec.kind == Kind::File ? path(spec.text) : alias(spec.text, "text");
        if (spec.tensor.fill == inputs::Fill::Range) // Its end is often a vocabulary's size.
            spec.tensor.fill = inputs::Fill::Random;
        std::ranges::for_each(spec.items, hide);
    };
    std::vector<inputs::Argument> arguments = inputs::parse(text);
    for (inputs::Argument& argument : arguments) {
        argument.name = alias(argument.name, "var");
        hide(argument.value);
    }
    return inputs::print(arguments);
} catch (const UserError&) {
    return range(text); // An imported call is named after its step.
}

std::string Disguise::op(Text text) {
    constexpr Text engine = "autograd::engine::evaluate_function: ";
    const Text lead = text.substr(0, text.starts_with(engine) ? engine.size() : 0);
    const Text name = text.substr(lead.size());
    if (public_words::isOp(name) || publicNames_.contains(name))
        return std::string(text);
    const std::size_t colons = name.find("::");
    if (colons == Text::npos)
        return concat(lead, alias(name, "op"));
    const std::string library = alias(name.substr(0, colons), "library");
    return concat(lead, library, "::", alias(name.substr(colons + 2), "op"));
}

std::string Disguise::sentenceAboutOps(Text text) {
    return rewrite(text, "::", [this](Token, Text word, Text) {
        return !contains(word, "::") ? std::string(word) : op(word);
    });
}

/// PyTorch's own part of a range's name stays, since it says what the host was doing.
std::string Disguise::range(Text text) {
    constexpr Text step = "ProfilerStep#";
    if (text.starts_with(step) && isDigits(text.substr(step.size())))
        return std::string(text);
    for (const Text start :
         {"enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__",
          "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", "enumerate(DataLoader)#",
          "enumerate(DataPipe)#", "Optimizer.step#", "Optimizer.zero_grad#"})
        if (text.starts_with(start))
            return concat(start, text == start ? "" : alias(text.substr(start.size()), "range"));
    constexpr Text compiling = " (dynamo_timed)";
    return concat(alias(text, "range"), text.ends_with(compiling) ? compiling : "");
}

/// What starts as a library's name keeps its public words, which say whether it used tensor cores.
std::string Disguise::kernelWord(Text word) {
    if ((public_words::isInCode(word) && !contains(word, "::")) || publicNames_.contains(word))
        return std::string(word);
    if (!public_words::startsAsLibraryKernel(word))
        return alias(word, "kernel");
    std::string result;
    for (Text rest = word; !rest.empty();) {
        const Text part = rest.substr(0, std::max<std::size_t>(rest.find_first_of("_:"), 1));
        result += public_words::hasOnlyLibraryWords(part) ? std::string(part) : alias(part, "word");
        rest.remove_prefix(part.size());
    }
    return result;
}

/// The numbers in a library's kernel are its tile sizes. Once any word is private, they may be private too.
std::string Disguise::kernelName(Text text) {
    bool isPublic = true;
    rewrite(text, "::", [&](Token token, Text word, Text) {
        isPublic = isPublic && (token == Token::Number || (token == Token::Word && kernelWord(word) == word));
        return std::string();
    });
    return rewrite(text, "::", [&](Token token, Text word, Text) {
        if (token != Token::Number)
            return kernelWord(word);
        return isPublic && isDigits(word.substr(0, word.find_last_not_of("lu") + 1)) ? std::string(word)
                                                                                     : alias(word, "number");
    });
}

std::string Disguise::deviceCall(Text text) {
    return public_words::hasOnlyLibraryWords(text) ? std::string(text) : alias(text, "call");
}

/// NNC calls only its own functions, and names a buffer after its value, between a prefix and numbers.
std::string Disguise::codeWord(Text word, bool isCalled) {
    if (isCalled)
        return word.starts_with("fused_") ? kernelName(word) : std::string(word);
    Text base = word;
    for (Text shorter = word; !shorter.empty(); shorter = withoutNumber(shorter, '_')) {
        base = shorter;
        if (public_words::isInCode(base))
            return std::string(word);
        for (const Text prefix : {"const_", "t", "v"}) {
            const auto known = base.starts_with(prefix)
                                   ? inKernels_.find(std::string(base.substr(prefix.size())))
                                   : inKernels_.end();
            if (known != inKernels_.end())
                return concat(prefix, known->second, word.substr(base.size()));
        }
    }
    return concat(alias(base, "name"), word.substr(base.size()));
}

std::string Disguise::kernelCode(Text text) {
    // What comes before the kernel is the same in every model: NNC's macros and helpers.
    constexpr Text opening = "extern \"C\" __global__";
    const std::size_t found = text.find(opening);
    const std::size_t start = found == Text::npos ? 0 : found + opening.size();
    return concat(text.substr(0, start),
                  rewrite(text.substr(start), {}, [this](Token token, Text word, Text rest) {
                      return token == Token::Number ? number(word) : codeWord(word, rest.starts_with('('));
                  }));
}

std::string Disguise::extents(Text text) {
    return rewrite(text, {}, [this](Token, Text word, Text rest) {
        return isDigits(word) ? std::string(word) : codeWord(word, rest.starts_with('('));
    });
}

} // namespace fusescope::reports
