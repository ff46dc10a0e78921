#pragma once

#include "explain/explanation.hpp"
#include "load/resources.hpp"
#include "sass/liveness.hpp"
#include "support/source_files.hpp"

// Each of these needs the kernel decoded, and says less without its PTX or debug information.
namespace ptxlab::explain {

// By parameter; empty for one that is unused.
std::vector<std::vector<ParameterRead>> parameter_reads(const load::Kernel& kernel);

RegisterStory register_story(const load::Kernel& kernel, const sass::Liveness& liveness, SourceFiles& sources);

// The parts add up to the kernel's stack.
std::vector<StackPart> stack_parts(const load::Kernel& kernel);

std::vector<Finding> findings(const load::Kernel& kernel, const std::vector<StackPart>& stack);

// Why the candidate's registers or stack differ from the baseline's.
Strings register_causes(const RegisterStory& before, const RegisterStory& after);
Strings stack_causes(const std::vector<StackPart>& before, const std::vector<StackPart>& after);

// "h (array)", "spills"
std::string part_name(const StackPart& part);

// The parameter whose bytes an instruction's constant operand names, or that lies this many bytes on, if any.
std::optional<size_t> parameter_read_by(const binary::Function& function, const sass::Instruction& instruction,
                                        int64_t bytes_on = 0);

}  // namespace ptxlab::explain
