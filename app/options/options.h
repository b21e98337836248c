#pragma once

#include "app/options/command_line.h"
#include "core/support/error.h"
#include "core/support/text.h"

#include <CLI/CLI.hpp>

#include <charconv>

namespace fusescope::app {

/// Adds options to one command. Values are read here rather than by CLI11, which follows the locale and
/// splits anything in square brackets.
class Options {
public:
    explicit Options(CLI::App& command, std::string group = "Options")
        : command_(command), group_(std::move(group)) {}

    CLI::Option* value(const std::string& name, const std::string& hint, const std::string& help,
                       const std::function<void(const std::string&)>& take) {
        const auto takeAll = [name, take](const CLI::results_t& values) {
            try {
                for (const std::string& text : values)
                    take(text);
            } catch (const UserError& error) {
                throw UserError(concat(name, ": ", error.what()));
            }
            return true;
        };
        return command_.add_option(name, CLI::callback_t(takeAll), help)->type_name(hint)->group(group_);
    }

    template <class Target>
    CLI::Option* text(const std::string& name, const std::string& hint, const std::string& help,
                      Target& target) {
        return value(name, hint, help, [&target](const std::string& given) {
            if (given.empty())
                throw UserError("Expected a value.");
            target = given;
        });
    }

    template <class Number, class Target>
    CLI::Option* number(const std::string& name, const std::string& hint, const std::string& help,
                        Target& target, Number low, Number high) {
        return value(name, hint, help, [&target, low, high](const std::string& given) {
            const std::string_view digits = trim(given);
            Number parsed{};
            const auto result = std::from_chars(digits.begin(), digits.end(), parsed);
            if (result.ec != std::errc() || result.ptr != digits.end() || !(parsed >= low && parsed <= high))
                throw UserError(concat("Expected a ", std::is_integral_v<Number> ? "whole " : "",
                                       "number from ", low, " to ", high, ", not '", given, "'."));
            target = parsed;
        });
    }

    CLI::Option* choice(const std::string& name, const std::vector<std::string>& choices,
                        const std::string& help, std::string& target) {
        return value(name, join(choices, "|"), help, [&target, choices](const std::string& given) {
            target = CLI::detail::to_lower(given);
            if (std::ranges::count(choices, target) == 0)
                throw UserError(concat("Expected one of ", join(choices, ", "), ", not '", given, "'."));
        });
    }

    template <class Target>
    CLI::Option* flag(const std::string& name, const std::string& help, Target& target, bool to = true) {
        return command_
            .add_flag_callback(
                name, [&target, to] { target = to; }, help)
            ->group(group_);
    }

    CLI::Option* files(const std::string& name, const std::string& help, CommandLine& line) {
        return value(name, "", help, [&line](const std::string& given) { line.files.emplace_back(given); });
    }

private:
    CLI::App& command_;
    std::string group_;
};

} // namespace fusescope::app
