#pragma once

#include <cstdint>

// g++ 12 takes the swap of two std::sets for a dangling pointer.
#pragma GCC diagnostic push
#if !defined(__clang__) && __GNUC__ >= 12
#pragma GCC diagnostic ignored "-Wdangling-pointer"
#endif
#include <boost/icl/interval_set.hpp>
#pragma GCC diagnostic pop

namespace ptxlab::cpu {

using ByteRange = boost::icl::right_open_interval<uint64_t>;
using ByteRanges = boost::icl::interval_set<uint64_t, std::less, ByteRange>;

}  // namespace ptxlab::cpu
