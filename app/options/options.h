#pragma once

#include "app/options/command_line.h"
#include "core/support/reading.h"

#include <CLI/CLI.hpp>

namespace fusescope::app {

/// Adds options to one command. Values are read here rather than by CLI11, which follows the locale and
/// splits anything in square brackets.
class Options {
public:
    explicit Options(CLI::App& command, std::string group = "Options")
        : command_(command), group_(std::move(group)) {}

    CLI::Option* values(const std::string& name, const std::string& hint, const std::string& help,
                        const std::function<void(const CLI::results_t&)>& take) {
        const auto named = [name, take](const CLI::results_t& given) {
            try {
                take(given);
            } catch (const UserError& error) {
                throw UserError(concat(name, ": ", error.what()));
            }
            return true;
        };
        return command_.add_option(name, CLI::callback_t(named), help)->type_name(hint)->group(group_);
    }

    CLI::Option* value(const std::string& name, const std::string& hint, const std::string& help,
                       const std::function<void(const std::string&)>& take) {
        return values(name, hint, help,
                      [take](const CLI::results_t& given) { std::ranges::for_each(given, take); });
    }

    template <class Target>
    CLI::Option* text(const std::string& name, const std::string& hint, const std::string& help,
                      Target& target) {
        return value(name, hint, help, [&target](const std::string& given) { target = readText(given); });
    }

    template <class Number, class Target>
    CLI::Option* number(const std::string& name, const std::string& hint, const std::string& help,
                        Target& target, Number low, Number high) {
        return value(name, hint, help,
                     [=, &target](const std::string& given) { target = readNumber(given, low, high); });
    }

    CLI::Option* choice(const std::string& name, const std::string& choices, const std::string& help,
                        std::string& target) {
        return value(name, choices, help,
                     [=, &target](const std::string& given) { target = readChoice(given, choices); });
    }

    CLI::Option* toggle(const std::string& name, const std::string& help,
                        const std::function<void()>& turnOn) {
        return command_.add_flag_callback(name, turnOn, help)->group(group_);
    }

    CLI::Option* flag(const std::string& name, const std::string& help, bool& target) {
        return toggle(name, help, [&target] { target = true; });
    }

    CLI::Option* files(const std::string& name, const std::string& help, CommandLine& line) {
        return value(name, "", help, [&line](const std::string& given) { line.files.emplace_back(given); });
    }

private:
    CLI::App& command_;
    std::string group_;
};

} // namespace fusescope::app
