// Compares the kernels of a file, and exits with 1 if their results differ.
#include <iostream>
#include <ptxlab/session.hpp>

int main(int count, char** arguments) try {
  ptxlab::Session session;
  ptxlab::CompareSettings settings;
  settings.files.assign(arguments + 1, arguments + count);
  settings.comparison.questions = {ptxlab::Question::results};

  ptxlab::Result result = session.compare(settings);
  std::cout << result.render(ptxlab::OutputFormat::terminal);
  for (const ptxlab::Verdicts& pair : result.verdicts())
    if (pair.results == ptxlab::ResultsVerdict::differ) return 1;
  return 0;
} catch (const ptxlab::CommandError& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
