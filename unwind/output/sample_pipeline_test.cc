#include "unwind/output/sample_pipeline.h"

#include <gtest/gtest.h>

namespace truestack {
namespace {

TEST(SamplePipeline, WritesAHurriedFirstSampleAtOnceAndTheOthersInBlocks) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  TextOutput output(file.get());
  SamplePipeline::Worker worker = [](const perf::Record&, const Task&, std::string& text) {
    text += "line\n";
  };
  SamplePipeline pipeline(
      2, [&] { return worker; }, output);
  pipeline.HurryFirst();
  const AddressSpace nothing;
  for (int count = 0; count < 3; ++count) {
    ASSERT_TRUE(pipeline.Add({.body = perf::Sample{}}, {"", nullptr, nothing, nothing}, true).ok());
    EXPECT_EQ(std::ftell(file.get()), 5);
  }
  ASSERT_TRUE(pipeline.Drain().ok());
  EXPECT_EQ(output.text(), "line\nline\n");
}

}  // namespace
}  // namespace truestack
