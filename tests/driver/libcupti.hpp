#pragma once

#include <cupti.h>

#include <functional>
#include <string_view>

// Makes a call of the driver, with CUPTI's callbacks before and after it.
void traced(const char* name, const void* parameters, const std::function<CUresult()>& call);
void announce_cubin(std::string_view cubin);
