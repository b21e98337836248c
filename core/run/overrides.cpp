#include "core/run/overrides.h"

#include "core/run/options.h"
#include "core/run/strategy.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <regex>

namespace fusescope::run {

namespace {

constexpr std::string_view allocatorVariable = "PYTORCH_CUDA_ALLOC_CONF";

} // namespace

std::string readConfig(const std::string& given) {
    constexpr std::size_t longest = 300;
    static const std::regex name(R"(torch(\.\w+)*\._?config(\.[A-Za-z]\w*)+|torch\.backends(\.[a-z]\w*)+)");
    static const std::regex literal(R"(True|False|None|-?\d+(\.\d*)?(e-?\d+)?|'[^'\\\n\r]*'|"[^"\\\n\r]*")");
    static const std::regex word(R"([\w./:-]+)");
    const std::size_t equals = given.find('=');
    const std::string setting(trim(std::string_view(given).substr(0, equals)));
    if (setting == allocatorVariable && equals != given.npos && given.size() <= longest) {
        static const std::regex options(R"(\w+:[\w.]+(,\w+:[\w.]+)*)");
        const std::string value(trim(std::string_view(given).substr(equals + 1)));
        if (!std::regex_match(value, options))
            throw UserError(concat(setting, " takes options such as expandable_segments:True."));
        return concat(setting, '=', value);
    }
    if (equals == given.npos || given.size() > longest || !std::regex_match(setting, name))
        throw UserError(concat("'", given.substr(0, longest),
                               "' is not one of PyTorch's settings with a value, such as "
                               "torch._dynamo.config.recompile_limit=32."));
    std::string value(trim(std::string_view(given).substr(equals + 1)));
    if (const std::string lower = lowerCase(value); lower == "true" || lower == "false")
        value = lower == "true" ? "True" : "False";
    // A shell has taken the quotes off a string.
    if (!std::regex_match(value, literal) && std::regex_match(value, word))
        value = concat('\'', value, '\'');
    if (!std::regex_match(value, literal))
        throw UserError(
            concat("The value of ", setting, " must be True, False, None, a number or a string."));
    return concat(setting, '=', value);
}

std::string configInPython(const std::vector<std::string>& config) {
    constexpr std::string_view module = "config";
    std::string lines;
    for (const std::string& given : config) {
        const std::string checked = readConfig(given);
        const std::string name = checked.substr(0, checked.find('='));
        if (name == allocatorVariable) {
            lines +=
                concat("import os\nos.environ[\"", name, "\"] = \"", checked.substr(name.size() + 1), "\"\n");
            continue;
        }
        if (const std::size_t at = name.find(concat(module, '.')); at != name.npos)
            lines += concat("import ", name.substr(0, at + module.size()), '\n');
        lines += concat(name, " = ", checked.substr(name.size() + 1), '\n');
    }
    return lines;
}

void Overrides::add(const Setting& setting) {
    const auto& [flag, value] = setting;
    Request read;
    captureOption(flag).set(read, {value});
    if (flag == "--mode")
        mode = read.settings.mode;
    else if (flag == "--dynamic")
        dynamic = read.settings.dynamic;
    else if (flag == "--strategy")
        strategy = printStrategy(read.settings.strategy);
    else
        config.push_back(read.settings.config.at(0));
}

std::string Overrides::inPython() const {
    std::vector<std::string> steps;
    for (const StrategyStep& step : strategy.empty() ? std::vector<StrategyStep>() : parseStrategy(strategy))
        steps.push_back(concat("(\"", step.dynamic ? "DYNAMIC" : "STATIC", "\", ", step.depth, ')'));
    return configInPython(config) +
           (steps.empty() ? "" : concat("torch._C._jit_set_fusion_strategy([", join(steps, ", "), "])\n"));
}

Setting settingForRecord(const Setting& setting) {
    if (setting == Setting("--apply", "tf32"))
        return {"--set", "torch.backends.cuda.matmul.allow_tf32=True"};
    return setting.first == "--apply" ? Setting() : setting;
}

} // namespace fusescope::run
