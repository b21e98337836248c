#include "core/optimizer/model/input_hints.h"

#include "core/optimizer/model/known_value.h"
#include "core/support/text.h"

namespace fusescope::optimizer {
namespace {

using Use = InputHint::Use;

/// Follows one value through the graph, in program order, to the first op whose weights fix its shape.
class HintFinder {
public:
    explicit HintFinder(const Model& model)
        : model_(model), graph_(model.flatGraph()), nodes_(allNodes(*graph_->block())) {}

    InputHints hints() const {
        InputHints found{.checkedSizes = checkedSizes()};
        for (const jit::Value* argument : graph_->inputs().slice(1))
            found.arguments.push_back(hintFor({argument}));
        return found;
    }

private:
    InputHint hintFor(const std::vector<const jit::Value*>& values) const {
        InputHint hint = firstDemand({values.begin(), values.end()});
        std::vector<std::pair<c10::IValue, std::vector<const jit::Value*>>> reads;
        for (const jit::Value* value : values)
            findReads(*value, reads);
        for (const auto& read : reads)
            hint.parts.push_back({read.first, hintFor(read.second)});
        return hint;
    }

    std::vector<std::int64_t> checkedSizes() const {
        std::vector<std::int64_t> sizes;
        for (const jit::Node* node : nodes_) {
            if (node->kind() != c10::aten::eq && node->kind() != c10::aten::ne)
                continue;
            const auto size = valueOf(node->input(1));
            if (size && size->isInt() && size->toInt() >= 16 && std::ranges::count(sizes, size->toInt()) == 0)
                sizes.push_back(size->toInt());
        }
        return sizes;
    }

    using Reads = std::vector<std::pair<c10::IValue, std::vector<const jit::Value*>>>;

    void findReads(const jit::Value& container, Reads& reads) const {
        const auto note = [&](const c10::IValue& key, const jit::Value* value) {
            const auto known =
                std::ranges::find_if(reads, [&](const auto& read) { return read.first == key; });
            (known == reads.end() ? reads.emplace_back(key, Reads::value_type::second_type()) : *known)
                .second.push_back(value);
        };
        if (isTensor(container))
            return;
        for (const jit::Use& use : container.uses()) {
            const c10::Symbol kind = use.user->kind();
            if (kind == c10::prim::TupleUnpack || kind == c10::prim::ListUnpack) {
                for (const jit::Value* output : use.user->outputs())
                    note(static_cast<std::int64_t>(output->offset()), output);
            } else if (kind == c10::prim::unchecked_cast) {
                findReads(*use.user->output(), reads);
            } else if (use.offset == 0 && (kind == c10::aten::__getitem__ || kind == c10::prim::TupleIndex)) {
                if (const auto key = valueOf(use.user->input(1)))
                    note(*key, use.user->output());
            }
        }
    }

    InputHint firstDemand(std::unordered_set<const jit::Value*> reached) const {
        for (const jit::Node* node : nodes_) {
            const auto isReached = [&](const jit::Value* value) { return reached.contains(value); };
            if (!std::ranges::any_of(node->inputs(), isReached))
                continue;
            if (InputHint hint = demandOf(*node, isReached); hint.use != Use::Unknown)
                return hint;
            if (node->kind() == c10::aten::append || node->kind() == c10::aten::_set_item ||
                node->kind() == c10::prim::SetAttr)
                reach(node->input(0), reached);
            for (const jit::Value* output : node->outputs())
                if (holdsTensors(*output->type()) || output->type()->cast<c10::ClassType>())
                    reach(output, reached);
            for (const jit::Block* body : node->blocks())
                for (const jit::Value* carried : body->inputs())
                    if (holdsTensors(*carried->type()))
                        reach(carried, reached);
        }
        return {};
    }

    /// What a block returns reaches the outputs of its branch or loop.
    static void reach(const jit::Value* value, std::unordered_set<const jit::Value*>& reached) {
        if (value->node()->kind() == c10::prim::Param && value->offset() == 0)
            return; // `self`
        if (!reached.insert(value).second)
            return;
        for (const jit::Use& use : value->uses()) {
            const jit::Node* owner =
                use.user->kind() == c10::prim::Return ? use.user->owningBlock()->owningNode() : nullptr;
            if (owner != nullptr)
                reach(owner->output(use.offset - (owner->kind() == c10::prim::Loop ? 1 : 0)), reached);
        }
    }

    template <class IsReached>
    InputHint demandOf(const jit::Node& node, const IsReached& isReached) const {
        const std::string_view name = node.kind().toUnqualString();
        if (name == "embedding" || name == "embedding_bag") {
            const at::Tensor table = weightAt(node, 0);
            if (table.defined() && isReached(node.input(1)))
                return {Use::Tokens, table.size(0), 0, at::kLong,
                        concat("it indexes an embedding of ", plural(table.size(0), "row"))};
        } else if (name == "_pack_padded_sequence" && isReached(node.input(1))) {
            const bool isBatchFirst = valueOf(node.input(2)).value_or(false).toBool();
            return {Use::Lengths, isBatchFirst ? 0 : 1, 0, at::kLong,
                    "it gives the lengths of padded sequences"};
        } else if (name.starts_with("conv") || name == "_convolution") {
            return convolutionDemand(node);
        } else if (name == "linear" || name == "linear_dynamic" || name == "linear_relu") {
            return featureDemand(weightAt(node, 1), -1, "a linear layer");
        } else if (name == "matmul" || name == "mm") {
            return featureDemand(weightAt(node, 1), 0, "a matmul");
        } else if (name == "addmm") {
            return featureDemand(weightAt(node, 2), 0, "a matmul");
        } else if (name == "layer_norm") {
            return featureDemand(weightAt(node, 2), -1, "a layer norm");
        } else if (name == "lstm" || name == "gru" || name.starts_with("rnn_") || name.ends_with("_cell")) {
            return recurrentDemand(node, isReached(node.input(0)));
        }
        return {};
    }

    InputHint convolutionDemand(const jit::Node& node) const {
        const at::Tensor weight = weightAt(node, 1);
        if (!weight.defined() || weight.dim() < 3)
            return {};
        const auto argument = [&](const char* name) {
            const auto index = node.schema().argumentIndexWithName(name);
            return index ? valueOf(node.input(*index)) : std::nullopt;
        };
        const bool transposed =
            std::string_view(node.kind().toUnqualString()).starts_with("conv_transpose") ||
            argument("transposed").value_or(false).toBool();
        const std::int64_t channels =
            transposed ? weight.size(0) : weight.size(1) * argument("groups").value_or(1).toInt();
        // Mobile models do a 1-D convolution as a 2-D one, on an input that is given a height of 1.
        const jit::Node& before = *node.input(0)->node();
        const bool isWidened = weight.dim() == 4 && before.kind() == c10::aten::unsqueeze &&
                               valueOf(before.input(1)) == c10::IValue(2);
        const int dims = static_cast<int>(weight.dim()) - (isWidened ? 3 : 2);
        return {Use::Convolution, channels, dims, dtypeFor(weight),
                concat("it feeds a ", dims, "-D convolution of ", plural(channels, "channel"))};
    }

    static InputHint featureDemand(const at::Tensor& weight, int dim, const char* user) {
        if (!weight.defined() || weight.dim() == 0)
            return {};
        return {Use::Features, weight.size(dim), 0, dtypeFor(weight),
                concat("it feeds ", user, " of width ", weight.size(dim))};
    }

    InputHint recurrentDemand(const jit::Node& node, bool isInput) const {
        const bool isCell = std::string_view(node.kind().toUnqualString()).ends_with("_cell");
        const auto weights = node.schema().argumentIndexWithName("params");
        const std::size_t which = isInput ? 0 : 1;
        const at::Tensor weight = isCell    ? weightAt(node, 2 + which)
                                  : weights ? weightAt(node, *weights, which)
                                            : at::Tensor();
        InputHint hint = featureDemand(weight, -1, "a recurrent layer");
        if (hint.use != Use::Unknown && !isCell)
            hint.use = isInput ? Use::Sequence : Use::State;
        return hint;
    }

    static c10::ScalarType dtypeFor(const at::Tensor& weight) {
        return weight.is_floating_point() ? weight.scalar_type() : at::kFloat;
    }

    /// Undefined unless it is a constant or an attribute: a tensor, a list of them, or packed quantized
    /// weights.
    at::Tensor weightAt(const jit::Node& node, std::size_t input, std::size_t element = 0) const {
        if (input >= node.inputs().size())
            return {};
        const jit::Value* source = node.input(input);
        if (source->node()->kind() == c10::prim::ListConstruct)
            return weightAt(*source->node(), element);
        if (source->node()->kind() == c10::aten::t) {
            const at::Tensor weight = weightAt(*source->node(), 0);
            return weight.defined() ? weight.t() : weight;
        }
        auto value = valueOf(source);
        if (value && value->isObject())
            if (const auto unpack = jit::Object(value->toObject()).find_method("unpack"))
                value = (*unpack)({}).toTupleRef().elements()[0];
        if (value && value->isList() && element < value->toListRef().size())
            value = c10::IValue(value->toListRef()[element]);
        return value && value->isTensor() ? value->toTensor() : at::Tensor();
    }

    std::optional<c10::IValue> valueOf(const jit::Value* value) const {
        return knownValue(*value, model_.module());
    }

    const Model& model_;
    std::shared_ptr<jit::Graph> graph_;
    std::vector<jit::Node*> nodes_;
};

} // namespace

InputHints findInputHints(const Model& model) {
    return HintFinder(model).hints();
}

} // namespace fusescope::optimizer
