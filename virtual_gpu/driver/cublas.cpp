// cuBLAS and cuBLASLt. Their descriptors need no GPU, and stay real.

#include "virtual_gpu/driver/library_handle.h"
#include "virtual_gpu/driver/process.h"

#include <cublasLt.h>

namespace fusescope::virtual_gpu {
namespace {

int multiply(const char* function, cudaStream_t stream, cudaDataType type, bool allowsTf32) {
    const bool usesTf32 = allowsTf32 && type == CUDA_R_32F;
    if (OpenOp* op = *fusescope_gpu_open_op())
        op->usedTf32 = usesTf32;
    callLibrary(stream, function, usesTf32 || (type != CUDA_R_32F && type != CUDA_R_64F));
    return 0;
}

int multiply(const char* function, const LibraryHandle* handle, cudaDataType type) {
    return multiply(function, handle->stream, type,
                    (handle->mathMode & CUBLAS_TF32_TENSOR_OP_MATH) == CUBLAS_TF32_TENSOR_OP_MATH);
}

} // namespace

ENTRY(cublasCreate_v2, LibraryHandle** out) {
    return give(out, new LibraryHandle);
}
ENTRY(cublasDestroy_v2) {
    return 0;
}
ENTRY(cublasSetStream_v2, LibraryHandle* handle, cudaStream_t stream) {
    return give(&handle->stream, stream);
}
ENTRY(cublasGetStream_v2, LibraryHandle* handle, cudaStream_t* out) {
    return give(out, handle->stream);
}
// The real one would print that it finds no GPU. The error sends a sparse product to the CPU.
ENTRY(cusparseCreate) {
    constexpr int notInitialized = 1;
    return notInitialized;
}
ENTRY(cublasSetSmCountTarget) {
    return 0;
}
ENTRY(cublasSetWorkspace_v2) {
    return 0;
}
ENTRY(cublasSetMathMode, LibraryHandle* handle, int mode) {
    return give(&handle->mathMode, mode);
}
ENTRY(cublasGetMathMode, LibraryHandle* handle, int* out) {
    return give(out, handle->mathMode);
}
ENTRY(cublasSetPointerMode_v2, LibraryHandle* handle, int mode) {
    return give(&handle->pointerMode, mode);
}
ENTRY(cublasGetPointerMode_v2, LibraryHandle* handle, int* out) {
    return give(out, handle->pointerMode);
}

ENTRY(cublasSgemm_v2, LibraryHandle* handle) {
    return multiply("cublasSgemm", handle, CUDA_R_32F);
}
ENTRY(cublasSgemmStridedBatched, LibraryHandle* handle) {
    return multiply("cublasSgemmStridedBatched", handle, CUDA_R_32F);
}
ENTRY(cublasGemmEx, LibraryHandle* handle, int, int, int, int, int, void*, void*, cudaDataType type) {
    return multiply("cublasGemmEx", handle, type);
}
ENTRY(cublasGemmStridedBatchedEx, LibraryHandle* handle, int, int, int, int, int, void*, void*,
      cudaDataType type) {
    return multiply("cublasGemmStridedBatchedEx", handle, type);
}
// clang-format off
LIBRARY_CALL(cublasSgemmEx) LIBRARY_CALL(cublasGemmGroupedBatchedEx)
LIBRARY_CALL(cublasDgemm_v2) LIBRARY_CALL(cublasCgemm_v2) LIBRARY_CALL(cublasZgemm_v2)
LIBRARY_CALL(cublasDgemmStridedBatched) LIBRARY_CALL(cublasCgemmStridedBatched) LIBRARY_CALL(cublasZgemmStridedBatched)
LIBRARY_CALL(cublasSgemv_v2) LIBRARY_CALL(cublasDgemv_v2) LIBRARY_CALL(cublasCgemv_v2) LIBRARY_CALL(cublasZgemv_v2)
LIBRARY_CALL(cublasSdot_v2) LIBRARY_CALL(cublasDdot_v2) LIBRARY_CALL(cublasDotEx)
LIBRARY_CALL(cublasCdotu_v2) LIBRARY_CALL(cublasCdotc_v2) LIBRARY_CALL(cublasZdotu_v2) LIBRARY_CALL(cublasZdotc_v2)

ENTRY(cublasLtMatmulAlgoGetHeuristic, void*, void*, void*, void*, void*, void*, void*, int,
      cublasLtMatmulHeuristicResult_t* results, int* count) {
    // clang-format on
    *results = {};
    return give(count, 1);
}
ENTRY(cublasLtMatmul, void*, cublasLtMatmulDesc_t product, void*, void*, cublasLtMatrixLayout_t a, void*,
      void*, void*, void*, void*, void*, void*, void*, void*, size_t, cudaStream_t stream) {
    cudaDataType type{};
    cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
    std::size_t written = 0;
    const auto getLayout = REAL("libcublasLt", cublasLtMatrixLayoutGetAttribute);
    const auto getProduct = REAL("libcublasLt", cublasLtMatmulDescGetAttribute);
    getLayout(a, CUBLASLT_MATRIX_LAYOUT_TYPE, &type, sizeof type, &written);
    getProduct(product, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, &compute, sizeof compute, &written);
    return multiply("cublasLtMatmul", stream, type, compute == CUBLAS_COMPUTE_32F_FAST_TF32);
}

} // namespace fusescope::virtual_gpu
