// Uses a page in the pinned browser, as a reader would.
#pragma once

#include "tools/end_to_end/scratch.h"

namespace truestack {

// The document at `address`, which starts with a file in `scratch`, once its scripts have run.
//
// The browser cannot start copies of itself, so it has no sandbox. It loads only our own page. In
// one process it crashes now and then, so it starts again unless it has printed the whole page.
inline std::string RenderPage(const Scratch& scratch, const std::string& address) {
  return scratch.Output(R"sh(for try in 1 2 3; do
      TMPDIR=/tmp chromium-headless-shell --single-process --no-zygote --no-sandbox \
        --disable-gpu --disable-software-rasterizer --disable-quic --no-first-run --disable-sync \
        --disable-background-networking --disable-component-update --user-data-dir=profile$try \
        --window-size=1400,900 --dump-dom "file://$PWD/)sh" +
                        address + R"sh(" > dom
      if (($? < 128)) || grep -q '</html>' dom; then break; fi
      done; grep -q '</html>' dom && cat dom)sh");
}

// What `driver`, a script in testdata, leaves in place of the page. It finds `words` in the URL.
inline std::string DrivePage(const Scratch& scratch, const std::string& page,
                             const std::string& driver, const std::string& words = "") {
  scratch.Output("(cat " + page + "; echo '<script>'; cat \"$DATA\"/tools/end_to_end/testdata/" +
                 driver + "; echo '</script>') > driven.html");
  return RenderPage(scratch, "driven.html#" + words);
}

}  // namespace truestack
