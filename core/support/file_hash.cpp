#include "core/support/file_hash.h"

#include "core/support/text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <fstream>
#include <iomanip>

namespace fusescope {

std::string hashOfFile(const std::string& path) {
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    std::ifstream file(path, std::ios::binary);
    for (std::vector<char> chunk(1 << 20); file.read(chunk.data(), std::ssize(chunk)) || file.gcount() > 0;)
        XXH3_64bits_update(&state, chunk.data(), file.gcount());
    return concat("xxh3:", std::hex, std::setfill('0'), std::setw(16), XXH3_64bits_digest(&state));
}

} // namespace fusescope
