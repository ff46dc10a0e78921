#pragma once

#include <functional>

#include "model/device.hpp"

namespace ptxlab::exec {

// Work that is done whole on one device.
struct Job {
  std::string activity;
  std::vector<Device*> devices;  // any of which will do
  std::function<void(Device&)> run;
  std::string loss;  // set if they were all lost before it was done
};

// Starts the jobs in order, each on a device that is free. One whose device is lost starts again on another. Devices
// that are the same card take turns. With one device in all, the jobs run on this thread.
void schedule(std::vector<Job>& jobs, const std::function<void(const std::string&)>& progress);

}  // namespace ptxlab::exec
