// cuBLAS, cuBLASLt and cuDNN: each product or convolution is one launch of a made-up kernel.
// Declared by hand, with only the leading arguments that are read; descriptors that need no GPU stay real.

#include "tests/standin/standin.h"

#include <cublasLt.h>
#include <cudnn_adv.h>
#include <dlfcn.h>

using namespace standin;

struct Handle {
    cudaStream_t stream = nullptr;
    int mathMode = 0, pointerMode = 0;
};

struct Descriptor {};

struct Rnn {
    int gates = 1, directions = 1, input = 0, hidden = 0, projected = 0, layers = 0;
    cudnnDataType_t type = CUDNN_DATA_FLOAT;

    int parts() const { return 2 * gates + (projected < hidden); }
    int rows(int part) const { return part < 2 * gates ? hidden : projected; }
    int columns(int cell, int part) const {
        return part == 2 * gates   ? hidden
               : part >= gates     ? projected
               : cell < directions ? input
                                   : directions * projected;
    }
    /// Where a matrix starts, in elements. All matrices come first, and then a bias for each.
    std::size_t offset(int cell, int part) const {
        std::size_t elements = 0;
        for (int each = 0; each < cell * parts() + part; ++each)
            elements += std::size_t(rows(each % parts())) * columns(each / parts(), each % parts());
        return elements;
    }
    std::size_t biasOffset(int cell, int part) const {
        return offset(layers * directions, 0) + (cell * 2 * gates + part) * hidden;
    }
    std::size_t elementSize() const {
        return type == CUDNN_DATA_DOUBLE ? 8 : type == CUDNN_DATA_FLOAT ? 4 : 2;
    }
};

namespace {

int gemm(cudaStream_t stream, bool onTensorCores) {
    libraryLaunch(onTensorCores ? "standin_xmma_gemm_tensor16x8x16" : "standin_sgemm", stream);
    return 0;
}

int gemm(Handle* handle, cudaDataType type) {
    const bool tf32 =
        type == CUDA_R_32F && (handle->mathMode & CUBLAS_TF32_TENSOR_OP_MATH) == CUBLAS_TF32_TENSOR_OP_MATH;
    return gemm(handle->stream, tf32 || type == CUDA_R_16F || type == CUDA_R_16BF);
}

int run(const char* kernel, Handle* handle) {
    libraryLaunch(kernel, handle->stream);
    return 0;
}

} // namespace

// Linking these libraries would load them into every process that inherits LD_PRELOAD.
#define REAL(library, name)                                                                                  \
    [] {                                                                                                     \
        static const auto found = dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), #name);                    \
        return reinterpret_cast<decltype(&(name))>(found);                                                   \
    }()

// The assembler name lets a definition differ from the header's declaration.
#define ENTRY(name, ...)                                                                                     \
    int standIn_##name(__VA_ARGS__) asm(#name);                                                              \
    int standIn_##name(__VA_ARGS__)

ENTRY(cublasCreate_v2, Handle** out) {
    return *out = new Handle, 0;
}
ENTRY(cublasDestroy_v2, Handle*) {
    return 0;
}
ENTRY(cublasSetStream_v2, Handle* handle, cudaStream_t stream) {
    return handle->stream = stream, 0;
}
ENTRY(cublasSetWorkspace_v2, Handle*) {
    return 0;
}
ENTRY(cublasSetMathMode, Handle* handle, int mode) {
    return handle->mathMode = mode, 0;
}
ENTRY(cublasGetMathMode, Handle* handle, int* out) {
    return *out = handle->mathMode, 0;
}
ENTRY(cublasSetPointerMode_v2, Handle* handle, int mode) {
    return handle->pointerMode = mode, 0;
}
ENTRY(cublasGetPointerMode_v2, Handle* handle, int* out) {
    return *out = handle->pointerMode, 0;
}
ENTRY(cublasSgemm_v2, Handle* handle) {
    return gemm(handle, CUDA_R_32F);
}
ENTRY(cublasDgemm_v2, Handle* handle) {
    return gemm(handle, CUDA_R_64F);
}
ENTRY(cublasSgemmStridedBatched, Handle* handle) {
    return gemm(handle, CUDA_R_32F);
}
ENTRY(cublasDgemmStridedBatched, Handle* handle) {
    return gemm(handle, CUDA_R_64F);
}
ENTRY(cublasGemmEx, Handle* handle, int, int, int, int, int, void*, void*, cudaDataType type) {
    return gemm(handle, type);
}
ENTRY(cublasGemmStridedBatchedEx, Handle* handle, int, int, int, int, int, void*, void*, cudaDataType type) {
    return gemm(handle, type);
}
ENTRY(cublasSgemv_v2, Handle* handle) {
    return run("standin_gemv", handle);
}
ENTRY(cublasDgemv_v2, Handle* handle) {
    return run("standin_gemv", handle);
}
ENTRY(cublasSdot_v2, Handle* handle) {
    return run("standin_dot", handle);
}
ENTRY(cublasDdot_v2, Handle* handle) {
    return run("standin_dot", handle);
}
ENTRY(cublasDotEx, Handle* handle) {
    return run("standin_dot", handle);
}

ENTRY(cublasLtMatmulAlgoGetHeuristic, void*, void*, void*, void*, void*, void*, void*, int,
      cublasLtMatmulHeuristicResult_t* results, int* count) {
    return *results = {}, *count = 1, 0;
}
ENTRY(cublasLtMatmul, void*, cublasLtMatmulDesc_t product, void*, void*, cublasLtMatrixLayout_t a, void*,
      void*, void*, void*, void*, void*, void*, void*, void*, size_t, cudaStream_t stream) {
    std::uint32_t type = 0, compute = 0;
    std::size_t written = 0;
    REAL("libcublasLt.so.13", cublasLtMatrixLayoutGetAttribute)
    (a, CUBLASLT_MATRIX_LAYOUT_TYPE, &type, sizeof type, &written);
    REAL("libcublasLt.so.13", cublasLtMatmulDescGetAttribute)
    (product, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, &compute, sizeof compute, &written);
    return gemm(stream, compute == CUBLAS_COMPUTE_32F_FAST_TF32 || type == CUDA_R_16F || type == CUDA_R_16BF);
}

ENTRY(cudnnCreate, Handle** out) {
    return *out = new Handle, 0;
}
ENTRY(cudnnSetStream, Handle* handle, cudaStream_t stream) {
    return handle->stream = stream, 0;
}
ENTRY(cudnnGetStream, Handle* handle, cudaStream_t* out) {
    return *out = handle->stream, 0;
}
ENTRY(cudnnBackendCreateDescriptor, int, Descriptor** out) {
    return *out = new Descriptor, 0;
}
ENTRY(cudnnBackendDestroyDescriptor, Descriptor* descriptor) {
    return delete descriptor, 0;
}
ENTRY(cudnnBackendSetAttribute, Descriptor*) {
    return 0;
}
ENTRY(cudnnBackendFinalize, Descriptor*) {
    return 0;
}
ENTRY(cudnnBackendGetAttribute, Descriptor*, int name, int type, std::int64_t room, std::int64_t* count,
      void* out) {
    // One engine, with no knobs, notes or workspace.
    const bool isOne = type == CUDNN_TYPE_INT64 || name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
                       name == CUDNN_ATTR_ENGINECFG_ENGINE;
    if (count)
        *count = isOne;
    if (type == CUDNN_TYPE_INT64 && room > 0)
        *static_cast<std::int64_t*>(out) = name == CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT;
    return 0;
}
ENTRY(cudnnBackendExecute, Handle* handle) {
    return run("standin_cudnn_convolve", handle);
}
ENTRY(cudnnBatchNormalizationForwardInference, Handle* handle) {
    return run("standin_cudnn_bn_fw_inf", handle);
}
ENTRY(cudnnBatchNormalizationForwardTrainingEx, Handle* handle) {
    return run("standin_cudnn_bn_fw_tr", handle);
}
ENTRY(cudnnBatchNormalizationBackwardEx, Handle* handle) {
    return run("standin_cudnn_bn_bw", handle);
}
ENTRY(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, void*, int, int, void*, void*, void*, void*,
      void*, size_t* out) {
    return *out = 0;
}
ENTRY(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, void*, int, int, void*, void*, size_t* out) {
    return *out = 0;
}
ENTRY(cudnnGetBatchNormalizationBackwardExWorkspaceSize, void*, int, int, void*, void*, void*, void*, void*,
      void*, void*, size_t* out) {
    return *out = 0;
}

ENTRY(cudnnSetDropoutDescriptor, void*) {
    return 0;
}
ENTRY(cudnnDropoutGetStatesSize, void*, size_t* out) {
    return *out = 64, 0;
}
ENTRY(cudnnRestoreDropoutDescriptor, void*) {
    return 0;
}
ENTRY(cudnnCreateRNNDescriptor, Rnn** out) {
    return *out = new Rnn, 0;
}
ENTRY(cudnnDestroyRNNDescriptor, Rnn* rnn) {
    return delete rnn, 0;
}
ENTRY(cudnnSetRNNDescriptor_v8, Rnn* rnn, int, int cell, int, int direction, int, cudnnDataType_t type, int,
      int, int input, int hidden, int projected, int layers) {
    *rnn = {cell == CUDNN_LSTM  ? 4
            : cell == CUDNN_GRU ? 3
                                : 1,
            direction + 1,
            input,
            hidden,
            projected ? projected : hidden,
            layers,
            type};
    return 0;
}
ENTRY(cudnnGetRNNWeightSpaceSize, void*, Rnn* rnn, size_t* out) {
    return *out = rnn->biasOffset(rnn->layers * rnn->directions, 0) * rnn->elementSize(), 0;
}
ENTRY(cudnnGetRNNWeightParams, void*, Rnn* rnn, int cell, size_t, char* space, int part,
      cudnnTensorDescriptor_t matrix, char** matrixAt, cudnnTensorDescriptor_t bias, char** biasAt) {
    const auto describe = [&](cudnnTensorDescriptor_t tensor, int columns) {
        const int sizes[] = {1, rnn->rows(part), columns}, strides[] = {sizes[1] * columns, columns, 1};
        REAL("libcudnn.so.9", cudnnSetTensorNdDescriptor)(tensor, rnn->type, 3, sizes, strides);
    };
    if (matrix)
        describe(matrix, rnn->columns(cell, part)),
            *matrixAt = space + rnn->offset(cell, part) * rnn->elementSize();
    if (bias)
        describe(bias, 1), *biasAt = space + rnn->biasOffset(cell, part) * rnn->elementSize();
    return 0;
}
ENTRY(cudnnGetRNNTempSpaceSizes, void*, void*, int, void*, size_t* work, size_t* reserve) {
    if (reserve)
        *reserve = 64;
    return *work = 0;
}
ENTRY(cudnnRNNForward, Handle* handle) {
    return run("standin_cudnn_rnn_fw", handle);
}
ENTRY(cudnnRNNBackwardData_v8, Handle* handle) {
    return run("standin_cudnn_rnn_bw_data", handle);
}
ENTRY(cudnnRNNBackwardWeights_v8, Handle* handle) {
    return run("standin_cudnn_rnn_bw_weights", handle);
}

ENTRY(cudnnSpatialTfSamplerForward, Handle* handle) {
    return run("standin_cudnn_sampler_fw", handle);
}
ENTRY(cudnnSpatialTfSamplerBackward, Handle* handle) {
    return run("standin_cudnn_sampler_bw", handle);
}
ENTRY(cudnnSpatialTfGridGeneratorForward, Handle* handle) {
    return run("standin_cudnn_grid_fw", handle);
}
ENTRY(cudnnSpatialTfGridGeneratorBackward, Handle* handle) {
    return run("standin_cudnn_grid_bw", handle);
}
