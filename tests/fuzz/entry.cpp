// Under libFuzzer, the function that it calls. Otherwise, a program that replays the files in some folders.

#include "tests/fuzz/target.h"

#ifdef FUSESCOPE_FUZZ

#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    fusescope::fuzz::tryInput({reinterpret_cast<const char*>(data), size});
    return 0;
}

#else

#include <filesystem>
#include <fstream>
#include <sstream>

int main(int argc, char** argv) {
    int replayed = 0;
    for (int folder = 1; folder < argc; ++folder) {
        for (const auto& file : std::filesystem::directory_iterator(argv[folder])) {
            std::cout << file.path().string() << '\n' << std::flush;
            std::ostringstream bytes;
            bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
            fusescope::fuzz::tryInput(bytes.str());
            ++replayed;
        }
    }
    return replayed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
