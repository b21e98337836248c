#include "app/hooks/redirect.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <span>

namespace fusescope::hooks {
namespace {

template <class Value>
Value* at(std::uintptr_t address) {
    return reinterpret_cast<Value*>(address); // NOLINT(performance-no-int-to-ptr)
}

std::uintptr_t dynamicEntry(const link_map& loaded, std::int64_t tag) {
    const Elf64_Dyn* entry = loaded.l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        ++entry;
    return entry->d_un.d_val; // NOLINT(cppcoreguidelines-pro-type-union-access)
}

} // namespace

void* redirect(const char* library, const char* function, void* replacement) {
    void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void* const original = handle != nullptr ? dlsym(handle, function) : nullptr;
    link_map* loaded = nullptr;
    if (original == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0)
        return nullptr;
    const auto* symbols = at<Elf64_Sym>(dynamicEntry(*loaded, DT_SYMTAB));
    const auto* names = at<char>(dynamicEntry(*loaded, DT_STRTAB));
    const std::span imports(at<Elf64_Rela>(dynamicEntry(*loaded, DT_JMPREL)),
                            dynamicEntry(*loaded, DT_PLTRELSZ) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& import : imports) {
        if (std::strcmp(names + symbols[ELF64_R_SYM(import.r_info)].st_name, function) != 0)
            continue;
        const std::uintptr_t slot = loaded->l_addr + import.r_offset;
        const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
        if (mprotect(at<void>(slot / page * page), page, PROT_READ | PROT_WRITE) != 0)
            return nullptr;
        *at<void*>(slot) = replacement;
        return original;
    }
    return nullptr;
}

} // namespace fusescope::hooks
