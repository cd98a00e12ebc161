// Uses a page in the pinned browser, as a reader would.
#pragma once

#include "tools/end_to_end/scratch.h"

namespace truestack {

// What `driver`, a script in testdata, leaves in place of the page. It finds `words` in the URL.
//
// The browser cannot start copies of itself, so it has no sandbox. It loads only our own page. In
// one process it may also crash as it exits, so what counts is that it has printed the whole page.
inline std::string DrivePage(const Scratch& scratch, const std::string& page,
                             const std::string& driver, const std::string& words = "") {
  return scratch.Output("(cat " + page + R"(; echo '<script>'
      cat "$DATA"/tools/end_to_end/testdata/)" +
                        driver + R"(; echo '</script>') > driven.html &&
      TMPDIR=/tmp chromium-headless-shell --single-process --no-zygote --no-sandbox \
        --disable-gpu --disable-software-rasterizer --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update --user-data-dir=profile \
        --window-size=1400,900 --dump-dom "file://$PWD/driven.html#)" +
                        words + "\" > dom; grep -q '</html>' dom && cat dom");
}

}  // namespace truestack
