#pragma once

#include <cstdint>
#include <vector>

#include "columns/column.h"

namespace inlet {

/// How many of a type's stored units make a whole: 10^scale for numbers, a day's for times.
Int128 units_of(const Type& type);

/// Whether some value of one type can become the other. A struct's fields are matched by name; the target
/// may have more, but not fewer.
bool can_cast(const Type& from, const Type& to);

struct CastRules {
  /// A value may lose its end: digits after the point (towards zero), a float's last digits, the time of day,
  /// an offset (by becoming UTC), or what exceeds `length`. One that is too large is still a misfit.
  bool truncates = false;
  /// As text, booleans are 1 and 0.
  bool booleans_as_numbers = false;
  /// As Field::length.
  uint32_t length = 0;
};

struct CastFaults {
  /// Rows whose value the target type cannot hold. They are NULL in the result.
  std::vector<uint32_t> misfits;
  /// Timestamps that lost digits below a microsecond.
  uint64_t cut = 0;
  uint64_t truncated = 0;
};

/// Appends `from` to `to`, converting exactly unless the rules allow less. Zone-less timestamps and instants
/// convert as UTC. Needs can_cast.
CastFaults cast(const Column& from, Column& to, const CastRules& rules = {});

/// Whether a value of a string or binary column has more bytes than `length`, and so may exceed it.
bool may_exceed(const Column& column, uint32_t length);

}  // namespace inlet
