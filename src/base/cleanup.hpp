// Leaves nothing behind when a signal ends the program, which no destructor can see to.
#pragma once

#include <mutex>
#include <string>

namespace ptxlab {

// A closed pipe and a file size limit then show as failed writes.
void survive_failed_writes();

// From now on the signals that ask a program to stop end every descendant and remove every temporary before they end
// the program.
void clean_up_on_signals();

// The same, now: a compiler that was killed leaves children of its own.
void clean_up();

// Hold this while starting a process or making a file. Once a signal has come it never returns, so that the death of a
// child to the same Ctrl-C is not taken for a result.
std::unique_lock<std::recursive_mutex> unless_interrupted();

void note_temporary(const std::string& path);
// With all that it holds. It need no longer exist.
void remove_temporary(const std::string& path);

}  // namespace ptxlab
