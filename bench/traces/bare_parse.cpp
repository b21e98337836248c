// The baseline for importing: prints the seconds that simdjson takes to parse a file that is in memory.

#include <simdjson.h>

#include <chrono>
#include <iostream>

int main(int argc, char** argv) {
    simdjson::padded_string text;
    simdjson::dom::parser parser;
    // The first parse pays for the parser's memory.
    if (argc != 2 || simdjson::padded_string::load(argv[1]).get(text) != simdjson::SUCCESS ||
        parser.parse(text).error() != simdjson::SUCCESS)
        return 1;
    const auto start = std::chrono::steady_clock::now();
    const simdjson::error_code error = parser.parse(text).error();
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';
    return error;
}
