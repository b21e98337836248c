#include "virtual_gpu/driver/hardware.h"

const fusescope::virtual_gpu::Hardware& fusescope::virtual_gpu::hardware() {
    static const Hardware& chosen = *new Hardware(chosenHardware());
    return chosen;
}
