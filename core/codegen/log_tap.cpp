#include "core/codegen/log_tap.h"

#include "core/codegen/interpose.h"

#include <torch/csrc/jit/jit_log.h>

#include <sstream>
#include <utility>

namespace fusescope::codegen {
namespace {

thread_local LogTap* newest = nullptr;
// Set between LibTorch asking whether to log and handing over the finished message.
thread_local bool composing = false;

/// Lets `deliver` see the message so far, or returns false if `out` is not a message being composed.
template <class Deliver>
bool intercept(std::ostream& out, const Deliver& deliver) {
    const auto* message = composing ? dynamic_cast<const std::ostringstream*>(&out) : nullptr;
    if (message == nullptr)
        return false;
    composing = false;
    deliver(message->view());
    composing = true;
    return true;
}

} // namespace

LogTap::LogTap() : older_(std::exchange(newest, this)) {}

LogTap::~LogTap() {
    newest = older_;
    composing = false;
}

} // namespace fusescope::codegen

namespace torch::jit {

using fusescope::codegen::composing;
using fusescope::codegen::intercept;
using fusescope::codegen::newest;
using fusescope::codegen::originalSymbol;

bool is_enabled(const char* cfname, JitLoggingLevels level) {
    static auto* const original =
        fusescope::codegen::original(is_enabled, "_ZN5torch3jit10is_enabledEPKcNS0_16JitLoggingLevelsE");
    if (newest == nullptr)
        return original(cfname, level);
    if (level != JitLoggingLevels::GRAPH_DEBUG)
        return false;
    const std::string_view path = cfname;
    const bool wanted = newest->wants(path.substr(path.rfind('/') + 1));
    composing = composing || wanted;
    return wanted;
}

std::string jit_log_prefix(JitLoggingLevels level, const char* file, int line, const std::string& text) {
    using Prefix = std::string(JitLoggingLevels, const char*, int, const std::string&);
    static auto* const original = reinterpret_cast<Prefix*>(
        originalSymbol("_ZN5torch3jit14jit_log_prefixENS0_16JitLoggingLevelsEPKciRKNSt7__cxx1112basic_"
                       "stringIcSt11char_traitsIcESaIcEEE"));
    if (newest == nullptr)
        return original(level, file, line, text);
    composing = false;
    newest->message(text);
    return {};
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) {
    using Print = std::ostream&(std::ostream&, const Graph&);
    static auto* const print = reinterpret_cast<Print*>(originalSymbol("_ZN5torch3jitlsERSoRKNS0_5GraphE"));
    // The executor logs graphs that it owns and goes on to change, so they are not really constant.
    const auto deliver = [&](std::string_view heading) { newest->graph(heading, const_cast<Graph&>(graph)); };
    return intercept(out, deliver) ? out : print(out, graph);
}

std::ostream& operator<<(std::ostream& out, const Node& node) {
    using Print = std::ostream&(std::ostream&, const Node&);
    static auto* const print = reinterpret_cast<Print*>(originalSymbol("_ZN5torch3jitlsERSoRKNS0_4NodeE"));
    const auto deliver = [&](std::string_view heading) { newest->node(heading, node); };
    return intercept(out, deliver) ? out : print(out, node);
}

} // namespace torch::jit
