// Preloaded, this makes any use of a large freed block a crash at once, where it would be one now and then.

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

extern "C" void libcFree(void*) __asm__("__libc_free");
extern "C" void strictFree(void*) __asm__("free");

void strictFree(void* block) {
    constexpr std::size_t large = 65'536;
    const std::size_t size = malloc_usable_size(block);
    if (size < large)
        return libcFree(block);
    const std::size_t page = getpagesize();
    const std::size_t skipped = page - reinterpret_cast<std::uintptr_t>(block) % page;
    mprotect(static_cast<char*>(block) + skipped, (size - skipped) / page * page, PROT_NONE);
}
