// A profile as one page of bounded size. The scripts in page/ draw it.
#pragma once

#include "unwind/report/profile.h"

namespace truestack {

// If the data would take more than `most_bytes`, the lightest calls are merged until it fits.
std::string FlameGraphHtml(const Profile& profile, std::string_view subject,
                           size_t most_bytes = 8'000'000);

}  // namespace truestack
