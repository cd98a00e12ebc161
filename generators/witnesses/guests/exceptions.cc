// An exception that runs a destructor, is caught, is thrown again and is caught further out.
#include "generators/witnesses/guests/report.h"

namespace {

struct Cleanup {
  OPAQUE ~Cleanup() {
    NOTE(owner);
    Probe(&self);
  }

  const Frame* owner;
};

OPAQUE void Throw(const Frame* caller) {
  NOTE(caller);
  const Cleanup cleanup = {&self};
  throw 1;
}

OPAQUE void Rethrow(const Frame* caller) {
  NOTE(caller);
  try {
    Descend(&self, 1, Throw);
  } catch (int) {
    Probe(&self);
    throw;
  }
}

}  // namespace

int main(int argc, char** argv) {
  START(argc, argv);
  try {
    Descend(&self, 0, Rethrow);
  } catch (int) {
    Probe(&self);
  }
  Descend(&self, 0, nullptr);
  return 0;
}
