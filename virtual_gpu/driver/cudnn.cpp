// cuDNN, with one engine for everything. Descriptors that need no GPU stay real. The workspace that a real
// engine would ask for is not known, and is left out.

#include "virtual_gpu/driver/library_handle.h"
#include "virtual_gpu/driver/process.h"

#include <cudnn_adv.h>

namespace fusescope::virtual_gpu {

struct Descriptor {};

/// The layout of a recurrent layer's weights in their one buffer.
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

ENTRY(cudnnCreate, LibraryHandle** out) {
    return give(out, new LibraryHandle);
}
ENTRY(cudnnDestroy) {
    return 0;
}
ENTRY(cudnnSetStream, LibraryHandle* handle, cudaStream_t stream) {
    return give(&handle->stream, stream);
}
ENTRY(cudnnGetStream, LibraryHandle* handle, cudaStream_t* out) {
    return give(out, handle->stream);
}
ENTRY(cudnnBackendCreateDescriptor, int, Descriptor** out) {
    return give(out, new Descriptor);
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
    // One engine, with no knobs, notes, workspace or shared memory.
    const bool isOne = type == CUDNN_TYPE_INT64 || name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
                       name == CUDNN_ATTR_ENGINECFG_ENGINE;
    if (count)
        *count = isOne;
    if (type == CUDNN_TYPE_INT32 && room > 0)
        *static_cast<std::int32_t*>(out) = 0;
    if (type == CUDNN_TYPE_INT64 && room > 0)
        *static_cast<std::int64_t*>(out) = name == CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT;
    return 0;
}
LIBRARY_CALL(cudnnBackendExecute)
LIBRARY_CALL(cudnnBatchNormalizationForwardInference)
LIBRARY_CALL(cudnnBatchNormalizationForwardTrainingEx)
LIBRARY_CALL(cudnnBatchNormalizationBackwardEx)
ENTRY(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, void*, int, int, void*, void*, void*, void*,
      void*, size_t* out) {
    return give(out, 0);
}
ENTRY(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, void*, int, int, void*, void*, size_t* out) {
    return give(out, 0);
}
ENTRY(cudnnGetBatchNormalizationBackwardExWorkspaceSize, void*, int, int, void*, void*, void*, void*, void*,
      void*, void*, size_t* out) {
    return give(out, 0);
}

LIBRARY_CALL(cudnnCTCLoss)
LIBRARY_CALL(cudnnCTCLoss_v8)
ENTRY(cudnnGetCTCLossWorkspaceSize, void*, void*, void*, void*, void*, void*, int, void*, size_t* out) {
    return give(out, 0);
}
ENTRY(cudnnGetCTCLossWorkspaceSize_v8, void*, int, void*, void*, void*, size_t* out) {
    return give(out, 0);
}

ENTRY(cudnnSetDropoutDescriptor, void*) {
    return 0;
}
ENTRY(cudnnDropoutGetStatesSize, void*, size_t* out) {
    return give(out, 64);
}
ENTRY(cudnnRestoreDropoutDescriptor, void*) {
    return 0;
}
ENTRY(cudnnCreateRNNDescriptor, Rnn** out) {
    return give(out, new Rnn);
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
    return give(out, rnn->biasOffset(rnn->layers * rnn->directions, 0) * rnn->elementSize());
}
ENTRY(cudnnGetRNNWeightParams, void*, Rnn* rnn, int cell, size_t, char* space, int part,
      cudnnTensorDescriptor_t matrix, char** matrixAt, cudnnTensorDescriptor_t bias, char** biasAt) {
    const auto describe = [&](cudnnTensorDescriptor_t tensor, int columns) {
        const int sizes[] = {1, rnn->rows(part), columns}, strides[] = {sizes[1] * columns, columns, 1};
        REAL("libcudnn.so", cudnnSetTensorNdDescriptor)(tensor, rnn->type, 3, sizes, strides);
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
LIBRARY_CALL(cudnnRNNForward)
LIBRARY_CALL(cudnnRNNBackwardData_v8)
LIBRARY_CALL(cudnnRNNBackwardWeights_v8)

LIBRARY_CALL(cudnnSpatialTfSamplerForward)
LIBRARY_CALL(cudnnSpatialTfSamplerBackward)
LIBRARY_CALL(cudnnSpatialTfGridGeneratorForward)
LIBRARY_CALL(cudnnSpatialTfGridGeneratorBackward)

} // namespace fusescope::virtual_gpu
