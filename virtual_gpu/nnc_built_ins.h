#pragma once

#include <string_view>

namespace fusescope::virtual_gpu {

/// What NVRTC would provide to a kernel of TorchScript's fuser, so that its source compiles as plain C++. The
/// caller loops over `blockIdx` and `threadIdx`. NNC's own half-precision conversions are for CUDA only.
inline constexpr std::string_view nncBuiltIns = R"(
#include <math.h>
#include <stdlib.h>
#undef NAN
#define __global__
#define __device__
#define __host__
#define __align__(bytes) alignas(bytes)
#define __syncthreads()
struct HostDim { long long x, y, z; };
static thread_local HostDim threadIdx, blockIdx;
#define HOST_OVER(i, n) for (i.z = 0; i.z < n.z; ++i.z) for (i.y = 0; i.y < n.y; ++i.y) for (i.x = 0; i.x < n.x; ++i.x)
static long long Max(long long a, long long b, int) { return a > b ? a : b; }
static long long Min(long long a, long long b, int) { return a < b ? a : b; }
static unsigned short hostRounded(unsigned bits) { return bits << 1 > 0xff000000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16; }
#define __ldg(address) (*(address))
#define __int_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define rsqrtf(x) (1.f / sqrtf(x))
#define rsqrt(x) (1. / sqrt(x))
#define __half2float(x) float(__builtin_bit_cast(_Float16, x))
#define __float2half(x) __builtin_bit_cast(__half, _Float16(x))
#define __bfloat162float(x) __builtin_bit_cast(float, unsigned(__builtin_bit_cast(unsigned short, x)) << 16)
#define __float2bfloat16(x) __builtin_bit_cast(__nv_bfloat16, hostRounded(__builtin_bit_cast(unsigned, float(x))))
)";

/// Those of the compiler that builds it as a library.
inline constexpr std::string_view nncCompilerFlags =
    "-std=c++11 -O1 -w -fwrapv -fno-strict-aliasing -pipe -fPIC -shared -fno-semantic-interposition "
    "-ftls-model=local-dynamic";

} // namespace fusescope::virtual_gpu
