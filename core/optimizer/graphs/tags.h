#pragma once

#include "core/ir/program.h"

#include <torch/csrc/jit/ir/ir.h>

namespace fusescope::optimizer {

namespace jit = torch::jit;

/// What a node carries through copying, inlining and fusion.
///
/// LibTorch copies nothing of a node reliably but its source range. A tag is the deleter of a second
/// shared_ptr to the range's own Source, so the range reads as before and error messages keep their text.
struct Tag {
    ir::NodeId id = 0;
    c10::Symbol kind; ///< A node of another kind with this tag was made from the tagged one.
    /// For a method call: the attributes that lead from `self` to the module called.
    std::vector<std::string> receiver;
    std::shared_ptr<jit::Source> source;

    void operator()(jit::Source* /*keptAliveByMember*/) const {}
};

/// Null if there is none. Valid for as long as some range holds it.
inline const Tag* tagOf(const jit::SourceRange& range) {
    return std::get_deleter<Tag>(range.source());
}

inline const Tag* tagOf(const jit::Node& node) {
    return tagOf(node.sourceRange());
}

inline ir::NodeId idOf(const jit::Node& node) {
    const Tag* tag = tagOf(node);
    return tag != nullptr ? tag->id : 0;
}

/// Gives the node a tag of its own, changed by `edit`.
template <class Edit>
void retag(jit::Node& node, const Edit& edit) {
    const jit::SourceRange range = node.sourceRange();
    const Tag* old = tagOf(range);
    Tag tag = old != nullptr ? *old : Tag{.kind = node.kind(), .source = range.source()};
    tag.kind = node.kind();
    edit(tag);
    node.setSourceRange(
        {std::shared_ptr<jit::Source>(range.source().get(), std::move(tag)), range.start(), range.end()});
}

} // namespace fusescope::optimizer
