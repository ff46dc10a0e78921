// Leaves nothing behind when a signal ends the program. The library knows nothing of signals: it is asked to stop, and
// unwinds. What it cannot reach, such as the children of a compiler, is cleared up here.
#pragma once

#include <stop_token>
#include <string>

namespace ptxlab::cli {

// A closed pipe and a file size limit then show as failed writes.
void survive_failed_writes();

// From now on a signal that asks a program to stop requests a stop of the token, cleans up, and ends the program.
std::stop_token clean_up_on_signals(const std::string& temporary_prefix);

// Ends every descendant, and removes every temporary folder.
void clean_up();

// Call before telling the user anything. Once a signal has come it never returns.
void unless_interrupted();

}  // namespace ptxlab::cli
