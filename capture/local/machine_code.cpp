#include "capture/local/machine_code.h"

#include "core/analysis/facts/tensor_cores.h"
#include "core/analysis/sums/cache.h"
#include "core/ir/kernel_forms.h"
#include "core/support/child_process.h"
#include "core/support/installation.h"
#include "core/support/text.h"

#include <algorithm>
#include <cstring>
#include <cxxabi.h>
#include <elf.h>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace fusescope::capture {
namespace {

constexpr std::size_t mostKernelsRead = 16;

/// The index in the module's symbol table of each function, by the name that a trace gives it.
std::map<std::string, std::size_t> functionsIn(const std::filesystem::path& module) {
    const std::string bytes = concat(std::ifstream(module, std::ios::binary).rdbuf());
    const auto read = [&]<class Record>(Record record, std::size_t at) {
        if (at < bytes.size() && sizeof record <= bytes.size() - at)
            std::memcpy(&record, &bytes[at], sizeof record);
        return record;
    };
    const Elf64_Ehdr header = read(Elf64_Ehdr{}, 0);
    const auto section = [&](std::size_t index) {
        return read(Elf64_Shdr{}, header.e_shoff + index * sizeof(Elf64_Shdr));
    };
    std::map<std::string, std::size_t> functions;
    for (std::size_t index = 0; bytes.starts_with(ELFMAG) && index < header.e_shnum; ++index) {
        const Elf64_Shdr table = section(index);
        for (std::size_t number = 0; table.sh_type == SHT_SYMTAB &&
                                     number < std::min(table.sh_size, bytes.size()) / sizeof(Elf64_Sym);
             ++number) {
            const Elf64_Sym symbol = read(Elf64_Sym{}, table.sh_offset + number * sizeof(Elf64_Sym));
            const char* name =
                &bytes[std::min(section(table.sh_link).sh_offset + symbol.st_name, bytes.size())];
            if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC)
                continue;
            const std::unique_ptr<char, void (*)(void*)> readable(
                abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
            functions[name] = functions[readable ? readable.get() : name] = number;
        }
    }
    return functions;
}

std::vector<std::string> matrixKernelsOf(const run::Run& run, bool onlyUnknown) {
    const analysis::TensorCoreEvidence evidence(run);
    std::vector<std::string> names;
    for (const analysis::Statistics& row :
         analysis::sumsOver(run, analysis::usualScope(run)).of(analysis::Subject::Kernels)) {
        const std::string& name = run.trace.names[row.name];
        const analysis::Basis basis = evidence.of(name).basis;
        if (row.kind == run::EventKind::Kernel && names.size() < mostKernelsRead &&
            (analysis::isMatrixKernel(name)
                 ? basis <= (onlyUnknown ? analysis::Basis::None : analysis::Basis::Name)
                 : !onlyUnknown && basis == analysis::Basis::None))
            names.push_back(name);
    }
    return names;
}

} // namespace

std::filesystem::path findDisassembler(const TorchPackage& torch) {
    const std::string named = environmentVariable("FUSESCOPE_NVDISASM");
    for (const char* folder : {"triton/backends/nvidia", "nvidia/cu13", "nvidia/cuda_nvdisasm"}) {
        std::filesystem::path tool = named.empty() ? torch.folder.parent_path() / folder / "bin/nvdisasm"
                                                   : std::filesystem::path(named);
        if (std::error_code ignored; std::filesystem::is_regular_file(tool, ignored))
            return tool;
    }
    return {};
}

bool hasUnknownMatrixKernel(const run::Run& run) {
    return !matrixKernelsOf(run, true).empty();
}

void readLibraryInstructions(const std::filesystem::path& modules, const TorchPackage& torch, run::Run& run) {
    const std::filesystem::path tool = findDisassembler(torch);
    std::vector<std::string> wanted = tool.empty() ? std::vector<std::string>() : matrixKernelsOf(run, false);
    std::vector<std::pair<std::string, std::future<std::string>>> jobs;
    for (const std::filesystem::directory_entry& module : std::filesystem::directory_iterator(modules)) {
        const std::map<std::string, std::size_t> functions =
            wanted.empty() ? std::map<std::string, std::size_t>() : functionsIn(module.path());
        std::erase_if(wanted, [&](const std::string& kernel) {
            if (functions.contains(kernel))
                jobs.emplace_back(kernel, std::async(std::launch::async, ChildProcess::outputOf,
                                                     std::vector<std::string>{tool, "-c", "-fun",
                                                                              concat(functions.at(kernel)),
                                                                              module.path()}));
            return functions.contains(kernel);
        });
    }
    for (auto& [kernel, job] : jobs)
        if (const std::string sass = job.get(); contains(sass, "EXIT"))
            run.trace.kernels.add({kernel, std::string(ir::matrixInstruction(sass))});
}

} // namespace fusescope::capture
