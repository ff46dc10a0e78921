#pragma once

#include "base/error.hpp"
#include "code/binary/arch.hpp"
#include "code/toolchain/toolchain.hpp"

namespace ptxlab::toolchain {

// The compiler ran to its end, and rejected the code or the flags.
struct Rejected : Error {
  using Error::Error;
};

struct CompileJob {
  std::string path;  // as the user wrote it
  binary::Arch arch;
  Strings flags;       // already cleaned, and then perhaps those of a Target
  std::string folder;  // to run in; empty for the current one
};

struct Build {
  std::string ptx;
  std::string cubin;
  std::string log;  // of `ptxas -v`
  Strings files_read;
  Strings notes;  // on how those were read
};

Build compile_source(const Toolchain& tools, const CompileJob& job);
Build assemble(const Toolchain& tools, const CompileJob& job, const std::string& ptx);
// An ELF file with the DWARF of a -G build, which is good for names and types only. Empty if that build fails.
std::string compile_debug_types(const Toolchain& tools, const CompileJob& job);
// PTX in which the functions of the math library stay calls, under their own names. Empty if that build fails.
std::string compile_with_library_calls(const Toolchain& tools, const CompileJob& job, bool optimises);

// An object file with the host code and its debug information. It is never cached.
std::string compile_host_code(const Toolchain& tools, const CompileJob& job);
// One with the machine code of compile_source() too.
std::string compile_object(const Toolchain& tools, const CompileJob& job);

}  // namespace ptxlab::toolchain
