#pragma once

#include "core/codegen/log_tap.h"
#include "core/ir/program.h"

namespace fusescope::codegen {

/// Fills in a group's loop nest, CUDA source, kernel name and launch shape from what NNC logs while it
/// compiles the group on this thread. NNC logs all of that before it first needs a driver.
class KernelLog : public LogTap {
public:
    explicit KernelLog(ir::Group& group) : group_(group) {}

    bool wants(std::string_view file) const override;
    void message(std::string_view text) override;

private:
    ir::Group& group_;
};

} // namespace fusescope::codegen
