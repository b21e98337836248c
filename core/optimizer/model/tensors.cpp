#include "core/optimizer/model/tensors.h"

#include "core/optimizer/machine/machine.h"
#include "core/optimizer/model/npy.h"
#include "core/support/text.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import_read.h>

#include <filesystem>
#include <fstream>

namespace fusescope::optimizer {
namespace {

using inputs::Dtype;

struct DtypeRow {
    std::optional<Dtype> spec;
    c10::ScalarType torch;
    std::string_view numpy;
};

constexpr std::array<DtypeRow, 15> dtypes{{
    {Dtype::F16, at::kHalf, "f2"},
    {Dtype::BF16, at::kBFloat16, "none"},
    {Dtype::F32, at::kFloat, "f4"},
    {Dtype::F64, at::kDouble, "f8"},
    {Dtype::I8, at::kChar, "i1"},
    {Dtype::U8, at::kByte, "u1"},
    {Dtype::I16, at::kShort, "i2"},
    {Dtype::I32, at::kInt, "i4"},
    {Dtype::I64, at::kLong, "i8"},
    {Dtype::Bool, at::kBool, "b1"},
    {std::nullopt, at::kUInt16, "u2"},
    {std::nullopt, at::kUInt32, "u4"},
    {std::nullopt, at::kUInt64, "u8"},
    {std::nullopt, at::kComplexFloat, "c8"},
    {std::nullopt, at::kComplexDouble, "c16"},
}};

c10::ScalarType scalarType(Dtype dtype) {
    return std::ranges::find(dtypes, std::optional(dtype), &DtypeRow::spec)->torch;
}

void fill(at::Tensor& tensor, const inputs::TensorSpec& spec, const at::Generator& generator) {
    const bool isRange = spec.fill == inputs::Fill::Range;
    if (spec.fill == inputs::Fill::Ones || spec.fill == inputs::Fill::Zeros)
        tensor.fill_(spec.fill == inputs::Fill::Ones ? 1 : 0);
    else if (tensor.is_floating_point())
        isRange ? tensor.uniform_(spec.low, spec.high, generator) : tensor.normal_(0, 1, generator);
    else if (isRange)
        tensor.random_(static_cast<std::int64_t>(spec.low), static_cast<std::int64_t>(spec.high), generator);
    else
        tensor.random_(0, spec.dtype == Dtype::Bool ? 2 : 10, generator);
}

at::Tensor loadNpy(std::istream& in, std::uintmax_t fileBytes) {
    NpyHeader header = readNpyHeader(in);
    const auto* dtype = std::ranges::find(dtypes, header.type, &DtypeRow::numpy);
    if (dtype == dtypes.end())
        throw std::runtime_error(concat("PyTorch has no tensors of its NumPy type \"", header.type, '"'));
    auto bytes = static_cast<double>(c10::elementSize(dtype->torch));
    for (const std::int64_t size : header.shape)
        bytes *= static_cast<double>(size);
    if (bytes < 0 || bytes > static_cast<double>(fileBytes - in.tellg()))
        throw std::runtime_error("it is shorter than its shape says");
    if (header.fortranOrder)
        std::ranges::reverse(header.shape);
    const at::Tensor tensor = at::empty(header.shape, dtype->torch);
    auto* data = static_cast<char*>(tensor.data_ptr());
    in.read(data, static_cast<std::streamsize>(tensor.nbytes()));
    const std::size_t word = c10::elementSize(c10::toRealValueType(dtype->torch));
    for (std::size_t at = 0; header.bigEndian && at < tensor.nbytes(); at += word)
        std::reverse(data + at, data + at + word);
    std::vector<std::int64_t> reversed(tensor.dim());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return header.fortranOrder ? tensor.permute(reversed) : tensor;
}

} // namespace

double bytesOf(const inputs::TensorSpec& spec) {
    auto bytes = static_cast<double>(c10::elementSize(scalarType(spec.dtype)));
    for (const std::int64_t size : spec.shape)
        bytes *= static_cast<double>(size);
    return bytes;
}

at::Tensor makeTensor(const inputs::TensorSpec& spec, const at::Generator& generator) {
    std::vector<std::int64_t> shape = spec.shape;
    const bool transposed = spec.layout == inputs::Layout::Transposed && shape.size() >= 2;
    if (transposed)
        std::swap(shape[shape.size() - 2], shape.back());
    auto format = at::MemoryFormat::Contiguous;
    if (spec.layout == inputs::Layout::ChannelsLast)
        format = shape.size() == 5 ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::ChannelsLast;
    at::Tensor tensor = at::empty(shape, scalarType(spec.dtype), format);
    fill(tensor, spec, generator);
    return transposed ? tensor.transpose(-1, -2) : tensor;
}

c10::IValue loadValue(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!std::filesystem::is_regular_file(path) || !file)
        throw std::runtime_error("there is no such file");
    const std::uintmax_t bytes = std::filesystem::file_size(path);
    if (bytes > static_cast<std::uintmax_t>(availableHostMemory()))
        throw std::runtime_error("it is larger than the memory that is free");
    std::string magic(6, '\0');
    file.read(magic.data(), std::ssize(magic)).seekg(0);
    if (magic == "\x93NUMPY")
        return loadNpy(file, bytes);
    if (!magic.starts_with("PK"))
        throw std::runtime_error("it was written by neither numpy.save nor torch.save (1.6 or later)");
    try {
        caffe2::serialize::PyTorchStreamReader archive(path);
        return torch::jit::readArchiveAndTensors("data", "", "", std::nullopt, std::nullopt, at::kCPU,
                                                 archive);
    } catch (const c10::Error&) {
        throw std::runtime_error(
            "it is not torch.save's file of a tensor, or of a list, tuple or dict of tensors");
    }
}

void saveNpy(const at::Tensor& tensor, const std::string& path) {
    const at::Tensor data =
        tensor.to(at::kCPU, tensor.scalar_type() == at::kBFloat16 ? at::kFloat : tensor.scalar_type())
            .contiguous();
    const auto* dtype = std::ranges::find(dtypes, data.scalar_type(), &DtypeRow::torch);
    if (dtype == dtypes.end())
        throw std::runtime_error(concat("NumPy has no type for ", data.scalar_type()));
    std::ofstream file(path, std::ios::binary);
    writeNpyHeader(file, {.type = std::string(dtype->numpy), .shape = data.sizes().vec()});
    if (!file.write(static_cast<const char*>(data.const_data_ptr()),
                    static_cast<std::streamsize>(data.nbytes()))
             .flush())
        throw std::runtime_error(std::generic_category().message(errno));
}

inputs::TensorSpec specOf(const at::Tensor& tensor) {
    const auto* dtype = std::ranges::find(dtypes, tensor.scalar_type(), &DtypeRow::torch);
    if (dtype == dtypes.end() || !dtype->spec)
        throw std::runtime_error(concat("specs have no dtype ", tensor.scalar_type()));
    inputs::TensorSpec spec{.dtype = *dtype->spec, .shape = tensor.sizes().vec()};
    if (tensor.is_contiguous())
        return spec;
    if (tensor.is_contiguous(at::MemoryFormat::ChannelsLast) ||
        tensor.is_contiguous(at::MemoryFormat::ChannelsLast3d))
        spec.layout = inputs::Layout::ChannelsLast;
    else if (tensor.dim() >= 2 && tensor.stride(-2) == 1)
        spec.layout = inputs::Layout::Transposed;
    return spec;
}

} // namespace fusescope::optimizer
