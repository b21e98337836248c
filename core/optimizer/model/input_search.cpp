#include "core/optimizer/model/input_search.h"

#include "core/optimizer/machine/gpu.h"
#include "core/optimizer/model/borrowed_state.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/input_guesses.h"
#include "core/optimizer/model/plain_code.h"
#include "core/optimizer/model/values.h"
#include "core/support/text.h"

#include <regex>

namespace fusescope::optimizer {
namespace {

/// One model to try inputs on.
class Trials {
public:
    Trials(const Model& model, const Machine& machine) : model_(model), machine_(machine), code_(model) {}

    /// Empty if the call succeeds, and `spec` then has its canonical spelling.
    std::string errorFrom(std::string& spec) const try {
        Arguments arguments = makeArguments(model_, spec, 0);
        const BorrowedState borrowed(model_.module(), code_.isStateful());
        code_.run(arguments.stack);
        synchronize(machine_);
        spec = arguments.spec;
        return {};
    } catch (const std::exception& error) {
        return errorText(error);
    }

private:
    const Model& model_;
    const Machine& machine_;
    PlainCode code_;
};

/// Custom operators word this as they please, but all name one device or the other.
bool asksForGpu(const std::string& error) {
    static const std::regex device("cuda|gpu|cpu", std::regex::icase);
    return std::regex_search(error, device);
}

} // namespace

ChosenInputs searchInputs(const run::Settings& settings, const Machine& machine, const Model& model,
                          const std::function<void(const std::string&)>& progress) {
    const c10::AutoGradMode gradMode(model.differentiates());
    const Machine host;
    const bool hasGpu = model.device().is_cuda();
    std::optional<Model> copy;
    const Model& onHost = hasGpu ? copy.emplace(settings, host) : model;
    const Trials hostTrials(onHost, host);
    std::optional<Trials> gpuTrials;
    const InputGuesses guesses = guessInputs(onHost);
    std::string firstError;
    for (ChosenInputs candidate : guesses.candidates) {
        progress(concat("Trying inputs ", candidate.spec));
        std::string error = hostTrials.errorFrom(candidate.spec);
        if (hasGpu && asksForGpu(error))
            error = (gpuTrials ? *gpuTrials : gpuTrials.emplace(model, machine)).errorFrom(candidate.spec);
        if (error.empty())
            return {candidate.spec,
                    candidate.reason + (hasGpu && !gpuTrials ? ". The model runs with them on the CPU."
                                                             : ". The model runs with them.")};
        if (firstError.empty())
            firstError = error;
    }

    std::vector<std::string> parameters;
    std::vector<std::string> required;
    for (const inputs::Slot& slot : model.slots()) {
        parameters.push_back(concat(slot.name, ": ", slot.type));
        if (!slot.hasDefault)
            required.push_back(slot.name);
    }
    const std::string& example = guesses.candidates.front().spec;
    if (required.empty())
        return {example, guesses.candidates.front().reason + '.'}; // The real call will show why it raises.
    throw UserError(concat(model.schema().name(), '(', join(parameters, ", "), ") needs a spec for ",
                           join(guesses.blind.empty() ? required : guesses.blind, ", "), ": none of ",
                           plural(std::ssize(guesses.candidates), "guess", "guesses"),
                           " ran. The likeliest,\n  --inputs ", shellQuote(example), "\nraised ", firstError,
                           "\nGive --inputs in that form, with this model's own shapes and values."));
}

} // namespace fusescope::optimizer
