// Counts the FLOPs and memory traffic of an op from its tensors' shapes. Matmuls, convolutions and attention
// have formulas, and lookups and sparse updates count only the elements that they touch.

#include "core/analysis/facts/arithmetic.h"

#include "core/analysis/names/kernels.h"
#include "core/analysis/names/work_kinds.h"
#include "core/ir/kinds.h"
#include "core/ir/source.h"
#include "core/support/text.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fusescope::analysis {
namespace {

struct Operand {
    std::vector<double> sizes;
    double elements = 0;
    ir::TensorType type;

    double last() const { return sizes.empty() ? 1 : sizes.back(); }
    /// An expanded tensor is read from less memory than its sizes say.
    double bytes() const {
        double stored = elements;
        for (std::size_t axis = 0; type.strides && axis < std::min(sizes.size(), type.strides->size());
             ++axis)
            stored /= (*type.strides)[axis] == "0" ? std::max(sizes[axis], 1.0) : 1;
        return stored * type.elementBytes();
    }
};

/// A node's tensors, in order.
struct Operands {
    Operands(const ir::Graph& graph, ir::Graph::Index node, const ir::ValueTypes& types) {
        for (const ir::Graph::Definition& source : graph.definitions(node))
            if (source.node != ir::Graph::none)
                add(inputs, types.of(graph[source.node].outputs[source.output]));
        for (const ir::Output& output : graph[node].outputs)
            add(outputs, types.of(output));
    }

    /// Of a node that was read from a trace.
    Operands(const ir::Node& node, const ir::Program& program) {
        for (const ir::TensorType& tensor : ir::recordedInputs(node))
            add(inputs, tensor);
        for (const ir::TensorType& tensor : ir::recordedOutputs(node))
            add(outputs, tensor);
        for (const ir::Output& output : node.outputs)
            if (program.types.has(output.type))
                add(outputs, program.types[output.type]);
    }

    void add(std::vector<Operand>& operands, std::string_view text) {
        // Several results are one tuple to FX, whose first is the one that counts.
        text.remove_prefix(text.starts_with('(') ? 1 : 0);
        while (text.starts_with("NoneType, "))
            text.remove_prefix(text.find(' ') + 1);
        const auto tensor =
            ir::parseTensorType(text.substr(0, text.find(')') == text.npos ? text.npos : text.find(')') + 1));
        if (tensor)
            add(operands, *tensor);
    }

    void add(std::vector<Operand>& operands, const ir::TensorType& tensor) {
        const auto elements = tensor.elements();
        areKnown = areKnown && elements && tensor.elementBytes() > 0;
        Operand& operand =
            operands.emplace_back(Operand{{}, static_cast<double>(elements.value_or(0)), tensor});
        for (const std::string& size : tensor.sizes.value_or(ir::TensorType::Sizes()))
            operand.sizes.push_back(static_cast<double>(ir::fixedSize(size).value_or(0)));
        bytes += operand.bytes();
    }

    /// FX lists a tensor once, however often it is passed.
    const Operand& input(std::size_t position) const { return inputs[std::min(position, inputs.size() - 1)]; }

    std::vector<Operand> inputs;
    std::vector<Operand> outputs;
    double bytes = 0;
    bool areKnown = true;
};

bool isTransposed(const ir::Graph& graph, ir::Graph::Index node) {
    constexpr std::size_t flag = 6; // In aten::convolution and aten::_convolution.
    const auto sources = graph.definitions(node);
    return contains(graph[node].kind, "transpose") || ir::attribute(graph[node], "transposed") == "True" ||
           (graph[node].kind.ends_with("convolution") && sources.size() > flag &&
            sources[flag].node != ir::Graph::none &&
            ir::attribute(graph[sources[flag].node], "value") == "1");
}

double convolutionOperations(const ir::Node& node, bool transposed, const Operands& tensors) {
    const bool isBackward = node.kind.ends_with("backward");
    const Operand& input = tensors.input(isBackward ? 1 : 0);
    const Operand& output = isBackward ? tensors.input(0) : tensors.outputs.front();
    const Operand& weight = tensors.input(isBackward ? 2 : 1);
    const double forward = 2 * (transposed ? input : output).elements * weight.elements /
                           std::max(weight.sizes.empty() ? 1 : weight.sizes.front(), 1.0);
    // The gradients of the input and of the weight each take as much as the forward pass, and the bias's next
    // to nothing.
    const std::string_view mask = ir::attribute(node, "output_mask");
    return !isBackward ? forward
           : mask.empty()
               ? 2 * forward
               : forward * ((mask.starts_with("[True") ? 1 : 0) + (contains(mask, ", True,") ? 1 : 0));
}

/// TorchScript profiles the weights of conv2d only. For the others, the module says how many there are.
std::optional<Arithmetic> convolutionOfModule(const ir::Graph& graph, ir::Graph::Index node,
                                              const Operands& tensors) {
    const ir::ModuleId id = ir::moduleOf(graph.program(), graph[node].id);
    if (id == 0 || !graph.program().modules[id].type.starts_with("Conv"))
        return std::nullopt;
    const auto weights = static_cast<double>(graph.program().modules[id].parameters);
    const Operand& input = tensors.inputs.front();
    const Operand& output = tensors.outputs.front();
    const Operand& spread = isTransposed(graph, node) ? input : output;
    if (weights == 0 || input.elements == 0 || output.elements == 0 || spread.sizes.size() < 2)
        return std::nullopt;
    // Its channels come before as many sizes as the op's name has dimensions.
    const std::size_t dimensions = graph[node].kind[graph[node].kind.size() - 2] - '0';
    if (dimensions >= spread.sizes.size())
        return std::nullopt;
    return Arithmetic{2 * spread.elements * weights / spread.sizes[spread.sizes.size() - dimensions - 1],
                      tensors.bytes + weights * output.type.elementBytes(),
                      ir::shortDtype(output.type.dtype)};
}

double attentionOperations(bool isBackward, const Operands& tensors) {
    const Operand& query = tensors.input(isBackward && tensors.inputs.size() > 1 ? 1 : 0);
    const Operand& key = tensors.input(isBackward ? 2 : 1);
    const Operand& result = isBackward ? tensors.input(0) : tensors.outputs.front();
    const double scores = query.elements / std::max(query.last(), 1.0) *
                          (key.sizes.size() < 2 ? 1 : key.sizes[key.sizes.size() - 2]);
    return 2 * scores * (isBackward ? 3 * query.last() + 2 * result.last() : query.last() + result.last());
}

double elementsGoneThrough(std::string_view kind, const Operands& tensors) {
    const auto most = [](std::span<const Operand> operands) {
        return operands.empty() ? 0 : std::ranges::max_element(operands, {}, &Operand::elements)->elements;
    };
    if (looksUp(kind))
        return most(tensors.outputs);
    if (updatesSome(kind) && tensors.inputs.size() > 1)
        return most(std::span(tensors.inputs).subspan(1));
    return std::max(most(tensors.inputs), most(tensors.outputs));
}

/// The op itself is in the first of Inductor's kernels that lists it, and the others hold copies.
std::optional<Arithmetic> productArithmetic(const ir::Graph& shaped, ir::NodeId member,
                                            const ir::ValueTypes& types) {
    const std::vector<ir::NodeId>& origins = shaped.program().nodes[member].origins;
    const ir::NodeId op = shaped.contains(member) || origins.empty() ? member : origins.front();
    return matrixArithmetic(shaped, op, types);
}

/// A product or attention with what it reads, less any tensors that it was given to fill or to use as scales.
std::optional<Arithmetic> tracedMatrixOp(const ir::Node& node, Operands tensors) {
    const std::string_view name = ir::unqualified(node.kind);
    const bool isBackward = name.ends_with("backward");
    const bool isProduct = ir::isProduct(node.kind);
    const std::size_t operands = isProduct ? ir::leftMatrixOf(name) + 2 : isBackward ? 4 : 3;
    tensors.inputs.resize(std::min(tensors.inputs.size(), operands));
    const Operand& result = tensors.outputs.front();
    const Operand& left = tensors.input(isProduct ? operands - 2 : 0);
    Arithmetic work{0, result.bytes(), ir::shortDtype(left.type.dtype)};
    for (const Operand& input : tensors.inputs)
        work.bytes += input.bytes();
    if (isProduct) {
        work.operations = 2 * result.elements * left.last();
    } else if (isConvolution(name)) {
        work.operations = convolutionOperations(
            node, ir::attribute(node, "transposed") == "True" || contains(name, "transpose"), tensors);
    } else {
        // Sequences of several lengths that are packed into one tensor do not say how long each is.
        if (std::ranges::any_of(tensors.inputs, [](const Operand& each) { return each.sizes.size() != 4; }))
            return std::nullopt;
        // These two take the heads after the tokens.
        if (name.starts_with("_flash_attention") || name.starts_with("_efficient_attention"))
            for (Operand& input : tensors.inputs)
                std::swap(input.sizes[1], input.sizes[2]);
        const bool skipsHalf = ir::attribute(node, "is_causal") == "True" &&
                               tensors.input(0).sizes[2] == tensors.input(2).sizes[2];
        work.operations = attentionOperations(isBackward, tensors) / (skipsHalf ? 2 : 1);
    }
    return work;
}

/// It goes through all of each tensor that it is given, and it is given those that it fills.
bool touchesAllArguments(std::string_view kind) {
    constexpr std::array words{"norm", "silu", "gelu", "_quant"};
    return ir::isAten(kind)
               ? partOfOp(kind) == Part::Reduction
               : kind.starts_with("triton_") ||
                     std::ranges::any_of(words, [&](const char* word) { return contains(kind, word); });
}

bool touchesFewOfLargest(std::string_view kind) {
    return updatesSome(kind) ||
           ir::isAmong(kind, "_index_put_impl_ nll_loss_forward nll_loss_backward embedding_dense_backward");
}

/// It reads its other inputs, and touches as much of the large tensor.
Arithmetic sparseArithmetic(const Operands& tensors) {
    Arithmetic work{.dtype = "f32"};
    const Operand& largest = *std::ranges::max_element(tensors.inputs, {}, &Operand::elements);
    for (const Operand& input : tensors.inputs)
        if (&input != &largest || input.elements < tensors.outputs.front().elements) {
            work.operations += input.elements;
            work.bytes += 2 * input.bytes();
        }
    return work;
}

} // namespace

std::optional<Arithmetic> tracedArithmetic(const ir::Node& node, const ir::Program& program) {
    const Operands tensors(node, program);
    if (tensors.outputs.empty())
        return std::nullopt;
    const bool hasResult = tensors.outputs.front().type.sizes.has_value();
    if (tensors.inputs.empty())
        return hasResult ? std::optional(Arithmetic{0, tensors.bytes, "f32"}) : std::nullopt;
    if (ir::isProduct(node.kind) || (partOfOp(node.kind) == Part::Matrix && !contains(node.kind, "_cell")))
        return hasResult ? tracedMatrixOp(node, tensors) : std::nullopt;
    const auto lacksDtype = [](const Operand& each) { return each.type.elementBytes() == 0; };
    if (std::ranges::any_of(tensors.inputs, lacksDtype) || node.kind.starts_with("triton_tem") ||
        (!hasResult && !touchesAllArguments(node.kind)))
        return std::nullopt;
    if (looksUp(node.kind))
        return Arithmetic{0, 2 * tensors.outputs.front().bytes(), "f32"};
    if (hasResult && touchesFewOfLargest(node.kind))
        return sparseArithmetic(tensors);
    const bool onlyWrites = ir::isAmong(node.kind, "copy_ fill_ zero_");
    return Arithmetic{onlyWrites ? 0 : elementsGoneThrough(node.kind, tensors),
                      tensors.bytes - (onlyWrites ? tensors.inputs.front().bytes() : 0), "f32"};
}

std::optional<Arithmetic> plainArithmetic(const ir::Graph& graph, ir::Graph::Index node,
                                          const ir::ValueTypes& types) {
    const std::string& kind = graph[node].kind;
    const Operands tensors(graph, node, types);
    if (!tensors.areKnown || tensors.inputs.empty() || tensors.outputs.empty() ||
        (!ir::isPointwise(kind) && partOfOp(kind) != Part::Reduction))
        return std::nullopt;
    return Arithmetic{elementsGoneThrough(kind, tensors), tensors.bytes, "f32"};
}

bool looksUp(std::string_view kind) {
    constexpr std::array names{"embedding",    "index",  "_unsafe_index", "_unsafe_masked_index",
                               "index_select", "gather", "take"};
    return std::ranges::any_of(names, [&](const char* name) { return ir::isAten(kind, name); });
}

bool updatesSome(std::string_view kind) {
    constexpr std::array names{"index_put_", "_unsafe_index_put_", "index_copy_",    "index_add_",
                               "scatter_",   "scatter_add_",       "scatter_reduce_"};
    return std::ranges::any_of(names, [&](const char* name) { return ir::unqualified(kind) == name; });
}

bool multipliesMatrices(std::string_view kind) {
    constexpr std::array products{"mm",     "addmm",  "bmm",     "baddbmm",
                                  "matmul", "linear", "_int_mm", "_scaled_mm"};
    const std::string_view name = ir::unqualified(kind);
    return ir::isBuiltIn(kind) && (std::ranges::count(products, name) > 0 || isConvolution(name) ||
                                   contains(name, "scaled_dot_product"));
}

std::optional<Arithmetic> matrixArithmetic(const ir::Graph& graph, ir::NodeId id,
                                           const ir::ValueTypes& types) {
    if (!graph.contains(id))
        return std::nullopt;
    const ir::Graph::Index node = graph.indexOf(id);
    const std::string& kind = graph[node].kind;
    const Operands tensors(graph, node, types);
    if (tensors.inputs.empty() || tensors.outputs.empty())
        return std::nullopt;
    if (!tensors.areKnown)
        return isConvolution(kind) ? convolutionOfModule(graph, node, tensors) : std::nullopt;
    const Operand& first = tensors.input(ir::leftMatrixOf(kind));
    const double operations =
        isConvolution(kind) ? convolutionOperations(graph[node], isTransposed(graph, node), tensors)
        : contains(kind, "scaled_dot_product") ? attentionOperations(kind.ends_with("backward"), tensors)
                                               : 2 * tensors.outputs.front().elements * first.last();
    return Arithmetic{operations, tensors.bytes, ir::shortDtype(tensors.outputs.front().type.dtype)};
}

std::optional<Arithmetic> groupArithmetic(const ir::Graph& graph, const ir::Graph& shaped,
                                          const ir::Group& group, const ir::ValueTypes& types) {
    Arithmetic sum{.dtype = "f32"}; // Generated kernels compute half precision in float32.
    // Any other kernel that lists a product only adds its bias, or lays out its arguments.
    const bool isTemplate = group.kernel.starts_with("triton_tem");
    for (const ir::Graph::Index member : graph.children(graph.indexOf(group.node))) {
        const std::string& kind = graph[member].kind;
        if (!ir::computes(kind) || ir::isView(kind))
            continue;
        if (isTemplate && contains(kind, "flex_attention"))
            return std::nullopt; // Its work depends on the values in its mask.
        if (isTemplate && multipliesMatrices(kind)) {
            const auto product = productArithmetic(shaped, graph[member].id, types);
            if (!product)
                return std::nullopt;
            sum.operations += product->operations;
            sum.dtype = product->dtype;
            continue;
        }
        const Operands tensors(graph, member, types);
        if (!tensors.areKnown)
            return std::nullopt;
        sum.operations += elementsGoneThrough(kind, tensors);
        if (!tensors.outputs.empty() && tensors.outputs.front().type.dtype == "Double")
            sum.dtype = "f64";
    }
    return sum;
}

} // namespace fusescope::analysis
