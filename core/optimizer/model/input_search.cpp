#include "core/optimizer/model/input_search.h"

#include "core/optimizer/model/borrowed_state.h"
#include "core/optimizer/model/error_text.h"
#include "core/optimizer/model/input_guesses.h"
#include "core/optimizer/model/plain_code.h"
#include "core/optimizer/model/values.h"
#include "core/support/text.h"

namespace fusescope::optimizer {
namespace {

/// Empty if the call succeeds.
std::string tryInputs(const Model& model, const PlainCode& code, const std::string& spec) {
    try {
        Arguments arguments = makeArguments(model, spec, 0);
        const BorrowedState borrowed(model.module(), code.isStateful());
        code.run(arguments.stack);
        return {};
    } catch (const std::exception& error) {
        return errorText(error);
    }
}

} // namespace

Capture::ChosenInputs searchInputs(const Model& model,
                                   const std::function<void(const std::string&)>& progress) {
    const c10::NoGradGuard noGrad;
    const PlainCode code(model);
    const InputGuesses guesses = guessInputs(model);
    std::string firstError;
    for (const Capture::ChosenInputs& candidate : guesses.candidates) {
        progress(concat("Trying inputs ", candidate.spec));
        const std::string error = tryInputs(model, code, candidate.spec);
        if (error.empty())
            return {candidate.spec, candidate.reason + ". The model runs with them."};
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
