#pragma once

#include "analysis/explain/explanation.hpp"
#include "base/location.hpp"
#include "code/binary/arch.hpp"
#include "code/binary/names.hpp"
#include "code/load/kernel.hpp"
#include "code/ptx/module.hpp"
#include "code/sass/instruction.hpp"
#include "code/sass/listing.hpp"
#include "ptxlab/settings.hpp"

// Each of these needs the kernel decoded, and says less without its PTX or debug information.
namespace ptxlab::explain {

// By parameter; empty for one that is unused.
std::vector<std::vector<ParameterRead>> parameter_reads(const load::Kernel& kernel);

RegisterUsage register_usage(const load::Kernel& kernel, const sass::Liveness& liveness, SourceFiles& sources);

// The parts add up to the kernel's stack.
std::vector<StackPart> stack_parts(const load::Kernel& kernel);

std::vector<Finding> findings(const load::Kernel& kernel, const std::vector<StackPart>& stack);

// Why the candidate's registers or stack differ from the baseline's.
Strings register_causes(const RegisterUsage& before, const RegisterUsage& after);
Strings stack_causes(const std::vector<StackPart>& before, const std::vector<StackPart>& after);

// "h (array)", "spills"
std::string part_name(const StackPart& part);

// The parameter whose bytes an instruction's constant operand names, or that lies this many bytes on, if any.
std::optional<size_t> parameter_read_by(const binary::Function& function, const sass::Instruction& instruction,
                                        int64_t bytes_on = 0);

// At this block size; with 0, at the launch bound or else the best size. Empty for an architecture that we do not know.
std::optional<Occupancy> occupancy_of(binary::Arch arch, const load::Resources& resources, int block = 0,
                                      int64_t dynamic_shared_bytes = 0);

// In words; empty if the kernel keeps to it. What cannot be known breaks a budget too.
Strings breaches(const Budget& budget, binary::Arch arch, const load::Resources& resources);

// The kernel's PTX and SASS, each instruction with its line and its meaning. `liveness` may be empty.
Listings listings_of(const load::Kernel& kernel, const sass::Liveness& liveness);

// Gives the words for the name of a parameter, or for a constant-bank operand; empty to leave it as it is.
using Glossary = std::map<std::string, std::string>;

// What an instruction does, in plain words. Empty for one that we do not know.
std::string meaning_of(const ptx::Instruction& instruction, const Glossary& names);
std::string meaning_of(const sass::Instruction& instruction, const Glossary& constants);

// Replaces $0 to $9 by the operands; empty if one is missing.
std::string fill_in(std::string_view pattern, const Strings& operands);

}  // namespace ptxlab::explain
