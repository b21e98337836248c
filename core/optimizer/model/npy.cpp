#include "core/optimizer/model/npy.h"

#include "core/inputs/spec.h"
#include "core/support/text.h"

#include <array>

namespace fusescope::optimizer {

void writeNpyHeader(std::ostream& out, const NpyHeader& header) {
    constexpr std::string_view magicAndVersion("\x93NUMPY\1\0", 8);
    constexpr std::size_t alignment = 64;
    std::string text = concat("{'descr': '<", header.type, "', 'fortran_order': False, 'shape': (",
                              join(header.shape, ", "), header.shape.size() == 1 ? "," : "", "), }");
    text.append(alignment - 1 - (magicAndVersion.size() + 2 + text.size()) % alignment, ' ').push_back('\n');
    out << magicAndVersion << static_cast<char>(text.size() % 256) << static_cast<char>(text.size() / 256)
        << text;
}

NpyHeader readNpyHeader(std::istream& in) {
    constexpr std::uint32_t maxHeaderBytes = 1 << 16;
    std::array<char, 8> magicAndVersion{};
    in.read(magicAndVersion.data(), magicAndVersion.size());
    std::uint32_t length = 0; // Little-endian, like every machine that PyTorch has wheels for.
    in.read(reinterpret_cast<char*>(&length), magicAndVersion[6] == 1 ? 2 : 4);
    std::string text(std::min(length, maxHeaderBytes), '\0');
    if (!in.read(text.data(), std::ssize(text)))
        throw std::runtime_error("its header is cut short");

    // The header is a Python dictionary, which is also an input spec.
    std::vector<inputs::Argument> parsed;
    try {
        parsed = inputs::parse(text);
    } catch (const inputs::SpecError&) {
        parsed.clear();
    }
    if (parsed.size() != 1 || parsed[0].value.kind != inputs::Spec::Kind::Dict)
        throw std::runtime_error("its header is damaged");
    NpyHeader header;
    const std::vector<inputs::Spec>& items = parsed[0].value.items;
    for (std::size_t key = 0; key + 1 < items.size(); key += 2) {
        const inputs::Spec& value = items[key + 1];
        if (items[key].text == "descr" && !value.text.empty()) {
            header.bigEndian = value.text[0] == '>';
            header.type = value.text.substr(1);
        } else if (items[key].text == "fortran_order") {
            header.fortranOrder = value.integer != 0;
        } else if (items[key].text == "shape") {
            for (const inputs::Spec& size : value.items)
                header.shape.push_back(size.integer);
        }
    }
    return header;
}

} // namespace fusescope::optimizer
