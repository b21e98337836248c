#pragma once

#include "core/ir/tensor_type.h"
#include "core/layout/outline.h"

namespace fusescope::layout {

enum class Font : std::uint8_t { Title, Strong, Detail, Code };

/// In pixels.
double fontSize(Font font);
/// An estimate that errs on the wide side, since layout has no fonts at hand.
double textWidth(std::string_view text, Font font);
/// At most so many characters on one line, with "…" for what is left out.
std::string shortened(std::string_view text, std::size_t characters);

/// The words in an item's box.
struct Caption {
    std::string title;
    std::string detail;  ///< After the title, on the same line.
    std::string summary; ///< A second line, while a container is closed.
};

Caption captionOf(const Outline& outline, ItemId item);

/// "f32[2,4]", or "4 × f32[8,32]", for the values that leave one box. Empty when nothing is known of them.
std::string typeLabel(const ir::ValueTypes& types, std::span<const Link> links);

} // namespace fusescope::layout
