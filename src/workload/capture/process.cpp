#include "workload/capture/process.hpp"

#include <poll.h>

#include "base/error.hpp"

namespace ptxlab::capture {

void MemorySource::read_in_turn(Range range, const std::function<void(std::string_view)>& take) {
  for (uint64_t at = range.address; at < range.end(); at += most_at_once)
    take(read({at, std::min(most_at_once, range.end() - at)}));
}

std::string MemorySource::read_whole(Range range) {
  std::string whole;
  whole.reserve(range.size);
  read_in_turn(range, [&](std::string_view part) { whole += part; });
  return whole;
}

void ConnectedProcess::receive(auto& message) {
  // A kernel may take any time.
  for (pollfd stream{socket(), POLLIN, 0}; ::poll(&stream, 1, 100) <= 0;)
    if (stop_.stop_requested()) throw Cancelled();
  if (!recorder::receive_message(socket(), message)) throw ProcessGone();
}

recorder::Notice ConnectedProcess::next_notice() {
  recorder::Notice notice;
  receive(notice);
  return notice;
}

void ConnectedProcess::proceed(const recorder::Question& word) const {
  if (!recorder::send_message(socket(), word)) throw ProcessGone();
}

recorder::Answer ConnectedProcess::ask(const recorder::Question& question) {
  proceed(question);
  recorder::Answer answer;
  receive(answer);
  return answer;
}

std::string_view Process::read(Range range) {
  PTXLAB_ASSERT(range.size <= most_at_once);
  ask({recorder::Question::Kind::read_memory, range});
  return {shared_.window.data(), range.size};
}

std::string Process::image(const recorder::Image& image) {
  std::string whole;
  while (whole.size() < image.range.size) {
    uint64_t size = std::min(most_at_once, image.range.size - whole.size());
    ask({recorder::Question::Kind::read_image, {image.range.address + whole.size(), size}});
    whole.append(shared_.window.data(), size);
  }
  return whole;
}

}  // namespace ptxlab::capture
