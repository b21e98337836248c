#pragma once

#include "core/support/error.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The language of `--inputs`: Python's literals, plus tensors.
namespace fusescope::inputs {

enum class Dtype { F16, BF16, F32, F64, I8, U8, I16, I32, I64, Bool };
enum class Layout { Contiguous, Transposed, ChannelsLast };
/// Random is normal for floats and 0..10 for integers.
enum class Fill { Random, Ones, Zeros, Range };

struct TensorSpec {
    Dtype dtype = Dtype::F32;
    std::vector<std::int64_t> shape;
    Layout layout = Layout::Contiguous; ///< Transposed: that shape, with its last two strides swapped.
    Fill fill = Fill::Random;
    double low = 0; ///< Fill::Range is half-open.
    double high = 0;
    bool requiresGrad = false;
    bool onHost = false; ///< It stays on the host while the model is on a GPU. This also applies to a File.
    bool operator==(const TensorSpec&) const = default;
};

struct Spec {
    enum class Kind { None, Bool, Int, Float, String, Tensor, File, List, Tuple, Dict };

    Kind kind = Kind::None;
    std::int64_t integer = 0; ///< Bool and Int.
    double real = 0;
    std::string text; ///< A String, or a File's path.
    TensorSpec tensor;
    std::vector<Spec> items; ///< A Dict's alternate: key, value, key, value.
    std::size_t offset = 0;  ///< Where it starts in the text, in bytes.
};

struct Argument {
    std::string name; ///< Empty when given by position.
    Spec value;
};

/// Its message shows the text with a caret under the character at fault.
class SpecError : public UserError {
public:
    SpecError(std::string_view text, std::size_t at, const std::string& why);

    std::size_t offset;
    std::string reason; ///< Without the text and the caret.
};

/// Sizes that vary are at their largest: see traffic.h. Throws SpecError.
std::vector<Argument> parse(std::string_view text);

/// The canonical spelling, which parses back to the same value.
std::string print(const Spec& spec);
std::string print(const std::vector<Argument>& arguments);

/// One parameter of the method being called.
struct Slot {
    std::string name;
    std::string type; ///< As annotated in Python. Types that are not understood accept anything.
    bool hasDefault = false;
};

/// Parses `text` and fits it to the slots: lists of integers become tensors where a tensor is asked for,
/// integers become floats, lists tuples, and so on. The result is in the slots' order and leaves out those
/// that keep their default; only arguments after such a gap have a name. Throws SpecError.
std::vector<Argument> bind(std::string_view text, const std::vector<Slot>& slots);

} // namespace fusescope::inputs
