#pragma once

#include <string_view>

namespace torch::jit {
struct Graph;
struct Node;
} // namespace torch::jit

namespace fusescope::codegen {

/// Receives this thread's `GRAPH_DEBUG` messages for as long as it is the thread's newest tap.
///
/// Graphs and nodes in a message arrive as live objects and are never turned into text.
class LogTap {
public:
    LogTap();
    virtual ~LogTap();
    LogTap(const LogTap&) = delete;
    LogTap& operator=(const LogTap&) = delete;

    /// `file` is the name of LibTorch's source file, such as "cuda_codegen.cpp". This base wants none, so
    /// it silences older taps.
    virtual bool wants(std::string_view /*file*/) const { return false; }
    /// `heading` is the message up to this point.
    virtual void graph(std::string_view /*heading*/, torch::jit::Graph& /*graph*/) {}
    virtual void node(std::string_view /*heading*/, const torch::jit::Node& /*node*/) {}
    /// The whole message, after any graphs and nodes in it.
    virtual void message(std::string_view /*text*/) {}

private:
    LogTap* older_;
};

} // namespace fusescope::codegen
