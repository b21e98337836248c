// Reads a case from each line of standard input, and prints what the C++ rule says of it.

#include "core/optimizer/check/agreement.h"

#include <ATen/ops/tensor.h>
#include <nlohmann/json.hpp>

#include <iostream>
#include <map>

namespace {

using namespace fusescope::optimizer;
using Json = nlohmann::json;

c10::ScalarType typeOf(const Json& name) {
    static const std::map<std::string, c10::ScalarType> types{
        {"float64", at::kDouble},    {"float32", at::kFloat}, {"float16", at::kHalf},
        {"bfloat16", at::kBFloat16}, {"int64", at::kLong},    {"bool", at::kBool}};
    return types.at(name);
}

/// The numbers are text, since JSON has no NaN.
at::Tensor tensorOf(const Json& texts, c10::ScalarType type) {
    std::vector<double> reals;
    std::vector<std::int64_t> wholes;
    for (const std::string text : texts) {
        reals.push_back(std::strtod(text.c_str(), nullptr));
        wholes.push_back(std::strtoll(text.c_str(), nullptr, 10));
    }
    return (c10::isFloatingType(type) ? at::tensor(reals, at::kDouble) : at::tensor(wholes, at::kLong))
        .to(type);
}

} // namespace

int main() try {
    for (std::string line; std::getline(std::cin, line);) {
        const Json given = Json::parse(line);
        const c10::ScalarType type = typeOf(given.at("dtype"));
        const at::Tensor reference = tensorOf(given.at("reference"), type);
        std::vector<at::Tensor> gradients;
        for (const Json& other : given.at("other_gradients"))
            gradients.push_back(tensorOf(other, type));
        const bool isGradient = given.at("gradient");
        if (isGradient)
            gradients.push_back(reference);
        const auto exact = [&] {
            return given.at("exact").is_null()
                       ? at::Tensor()
                       : tensorOf(given.at("exact"), c10::isFloatingType(type) ? at::kDouble : type);
        };
        const Judgement judgement =
            judge(tensorOf(given.at("actual"), type), reference,
                  {typeOf(given.at("precision")), leastScaleOf(gradients), isGradient, exact});
        std::cout << Json{std::array{"agrees", "drowned", "differs"}.at(
                              static_cast<std::size_t>(judgement.agreement)),
                          judgement.words, blankness(reference)}
                  << '\n';
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
