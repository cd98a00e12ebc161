// Fetches files with the real client, from a folder and from a server of the test's own.
#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "unwind/io/descriptor.h"
#include "unwind/output/test_script.h"
#include "unwind/perf_data/testing/test_reading.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Gives every request the same reply. With an empty one, it never answers.
class LoopbackServer {
 public:
  explicit LoopbackServer(const std::string& reply)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    EXPECT_EQ(bind(socket_.get(), generic, size), 0);
    EXPECT_EQ(listen(socket_.get(), 8), 0);
    EXPECT_EQ(getsockname(socket_.get(), generic, &size), 0);
    url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::jthread([this, reply] {
      std::vector<Descriptor> clients;
      while (Descriptor client{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        char request[4096];
        if (recv(client.get(), request, sizeof(request), 0) > 0) ++requests_;
        send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
        clients.push_back(std::move(client));
      }
    });
  }
  ~LoopbackServer() { shutdown(socket_.get(), SHUT_RDWR); }

  const std::string& url() const { return url_; }
  int requests() const { return requests_; }

 private:
  Descriptor socket_;
  std::string url_;
  std::atomic<int> requests_ = 0;
  std::jthread thread_;
};

class Servers : public testing::Test {
 protected:
  void SetUp() override {
    fs::remove_all(perf::TestPath("cache"));
    fs::remove_all(folder_);
    setenv("DEBUGINFOD_CACHE_PATH", perf::TestPath("cache").c_str(), 1);
    setenv("DEBUGINFOD_TIMEOUT", "1", 1);
    setenv("DEBUGINFOD_MAXTIME", "2", 1);
    setenv("DEBUGINFOD_RETRY_LIMIT", "0", 1);
    setenv("no_proxy", "*", 1);
    recording_.header().build_ids["/gone/busy"] = program_->build_id();
    recording_.header().build_ids["/gone/other"] = std::string(20, 'x');
    recording_.Map(1, 0x10000000, "/gone/busy");
    recording_.Map(1, 0x20000000, "/gone/other");
    recording_.Sample(1, 0x10000000 + program_->entry());
  }

  void Publish(const std::string& program, const char* kind) {
    const fs::path place = fs::path(folder_) / "buildid" / HexOf(program_->build_id());
    fs::create_directories(place);
    fs::copy_file(TestProgram(program), place / kind);
  }

  Printed PrintWith(const std::string& urls) {
    setenv("DEBUGINFOD_URLS", urls.c_str(), 1);
    return PrintScript(recording_.Write(), {.format = ScriptFormat::kJsonLines});
  }

  const std::string folder_ = perf::TestPath("served");
  const std::unique_ptr<ElfFile> program_ = ElfFile::Open(TestProgram("busy-x86_64")).value();
  FakeRecording recording_;
};

TEST_F(Servers, GiveABinaryAndItsNamesOnlyWhenOneIsNamed) {
  Publish("busy-stripped", "executable");
  Publish("busy.debug", "debuginfo");
  EXPECT_THAT(PrintWith("").text, Not(HasSubstr("_start")));
  const Printed printed = PrintWith("file://" + folder_);
  EXPECT_THAT(printed.text, HasSubstr(R"("symbol":"_start")"));
  EXPECT_THAT(printed.warnings, IsEmpty());
}

TEST_F(Servers, AFileOfAnotherBuildIsRefused) {
  Publish("busy-i686", "executable");
  EXPECT_THAT(PrintWith("file://" + folder_).text, HasSubstr(R"("symbol":null)"));
}

TEST_F(Servers, AnErrorInReplyMeansThatTheFileIsMissing) {
  const LoopbackServer server("HTTP/1.1 500 Broken\r\nContent-Length: 0\r\n\r\n");
  const Printed printed = PrintWith(server.url());
  EXPECT_EQ(printed.Lines().size(), 1);
  EXPECT_THAT(printed.warnings, Contains(HasSubstr("/gone/busy: not found")));
  EXPECT_EQ(server.requests(), 1);
}

TEST_F(Servers, OneThatHangsIsAskedOnce) {
  recording_.Sample(1, 0x20000000);
  const LoopbackServer server("");
  const Printed printed = PrintWith(server.url());
  EXPECT_EQ(printed.Lines().size(), 2);
  EXPECT_THAT(printed.warnings, Contains(HasSubstr("DEBUGINFOD_URLS is not used any further")));
  EXPECT_EQ(server.requests(), 1);
}

}  // namespace
}  // namespace truestack
