/// host LIBRARY CALLS MODEL...: runs server.cpp's function, which this may or may not be linked to.

#include <dlfcn.h>

int main(int argc, char** argv) {
    void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    return library == nullptr
               ? 99
               : reinterpret_cast<int (*)(int, char**)>(dlsym(library, "serve"))(argc - 2, argv + 2);
}
