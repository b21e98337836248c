#include "core/codegen/interpose.h"

#include <cstdlib>
#include <dlfcn.h>
#include <iostream>

namespace fusescope::codegen {

void* originalSymbol(const char* name) {
    void* symbol = dlsym(RTLD_NEXT, name);
    if (symbol == nullptr) {
        std::cerr << "This build of LibTorch does not export " << name << '\n';
        std::abort();
    }
    return symbol;
}

std::filesystem::path torchFolder() {
    Dl_info library{};
    dladdr(originalSymbol("_ZN5torch3jit16currentCallstackEv"), &library);
    return std::filesystem::path(library.dli_fname).parent_path().parent_path();
}

} // namespace fusescope::codegen
