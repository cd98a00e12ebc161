// Early returns for absl::Status, which Abseil does not ship.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define TRUESTACK_JOIN_TOKENS(a, b) a##b
#define TRUESTACK_JOIN(a, b) TRUESTACK_JOIN_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define TRUESTACK_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return result.status();                    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  TRUESTACK_ASSIGN_OR_RETURN(TRUESTACK_JOIN(result_, __LINE__), target, expression)
