#include "unwind/report/flame_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "unwind/explain/remedy.h"
#include "unwind/output/html_page.h"

namespace truestack {

std::vector<EmbeddedFile> FlameGraphFiles();

namespace {

constexpr size_t kThreadsListed = 500;
constexpr size_t kLongestText = 2000;
// With its part of the rows. This also bounds the time that a page takes to open.
constexpr size_t kLeastBytesOfNode = 5;

// Labels that only the page has.
constexpr uint32_t kAll = UINT32_MAX;
constexpr uint32_t kMerged = UINT32_MAX - 1;

// In the order of ProfileLabel::Kind.
constexpr std::array kKindNames = {"thread", "function", "join", "inferred", "gap", "cut"};

std::string ClippedName(const std::string& text) {
  return PageName(text.size() <= kLongestText ? text : text.substr(0, kLongestText) + "...");
}

// In base 26, the lowest digit first. A number's last digit is a small letter, and the others are
// capitals. That takes a third of the room of JSON's numbers.
void AppendPacked(std::string& text, std::initializer_list<uint64_t> numbers) {
  constexpr uint64_t kBase = 26;
  for (uint64_t number : numbers) {
    for (; number >= kBase; number /= kBase) text += static_cast<char>('A' + number % kBase);
    text += static_cast<char>('a' + number);
  }
}

// How much each part of a profile matters: its share of each event's weight, added up.
struct Importance {
  explicit Importance(const Profile& profile)
      : of_node(profile.nodes.size()),
        of_sampled_label(profile.labels.size()),
        of_thread(profile.threads.size()) {
    for (const CallTree::EventRows& event : profile.events) {
      double all = 0;
      for (const CallTree::Row& row : event.rows) all += static_cast<double>(row.weight.sum);
      for (const CallTree::Row& row : event.rows) {
        const double share = static_cast<double>(row.weight.sum) / all;
        of_node[row.node] += share;
        of_sampled_label[profile.nodes[profile.SampledNode(row)].second] += share;
        of_thread[row.thread] += share;
      }
    }
    for (size_t node = of_node.size() - 1; node > 0; --node)
      of_node[profile.nodes[node].first] += of_node[node];
  }

  std::vector<double> of_node;  // With the calls under it.
  std::vector<double> of_sampled_label;
  std::vector<double> of_thread;
};

// The place of each node in preorder, where the calls under a node follow it without a break.
std::vector<uint32_t> PreorderOf(const std::vector<CallTree::Node>& nodes) {
  std::vector<uint32_t> sizes(nodes.size(), 1);
  for (size_t node = nodes.size() - 1; node > 0; --node) sizes[nodes[node].first] += sizes[node];
  std::vector<uint32_t> places(nodes.size());
  std::vector<uint32_t> next_free(nodes.size(), 1);
  for (size_t node = 1; node < nodes.size(); ++node) {
    places[node] = next_free[nodes[node].first];
    next_free[nodes[node].first] += sizes[node];
    next_free[node] = places[node] + 1;
  }
  return places;
}

// The data that page/profile.js reads. Calls less important than `least` are merged, but a stack
// keeps its weight, its flaw and, if that is important enough, its sampled function.
class FlameData {
 public:
  FlameData(const Profile& profile, const Importance& importance, double least)
      : profile_(profile), importance_(importance), least_(least), kept_(profile.nodes.size()) {
    // The root is no child of itself, and label 0 also stands for a stack with no flaw.
    nodes_.Of({UINT32_MAX, labels_.Of(kAll)});
    for (size_t node = 1; node < kept_.size(); ++node) {
      const auto [parent, label] = profile.nodes[node];
      kept_[node] = IsKept(node) ? nodes_.Of({kept_[parent], labels_.Of(label)}) : kept_[parent];
    }
    ListThreads();
    for (const CallTree::EventRows& event : profile.events) {
      std::vector<Row>& rows = rows_.emplace_back();
      rows.reserve(event.rows.size());
      for (const CallTree::Row& row : event.rows) {
        const uint32_t flaw = profile.flaws[row.node];
        rows.push_back({{NodeOf(row), thread_places_[row.thread],
                         labels_.Of(flaw == Profile::kWhole ? kAll : flaw)},
                        row.weight});
      }
    }
  }

  std::string Json(std::string_view subject) {
    const std::vector<uint32_t> places = PreorderOf(nodes_.values());
    std::string events;
    for (size_t index = 0; index < rows_.size(); ++index) {
      events +=
          (index == 0 ? "" : ",") + EventJson(profile_.events[index].name, rows_[index], places);
    }
    // It finds the modules and the findings.
    const std::string labels =
        JsonArray(labels_.values(), [&](uint32_t each) { return LabelJson(each); });
    const auto thread = [&](uint32_t index) {
      const auto& [pid, tid, name] = profile_.threads[index];
      return ClippedName(fmt::format("{} {}/{}", name, pid, tid));
    };
    const auto cause = [&](uint32_t index) {
      const Finding& finding = profile_.findings[index];
      const Advice advice = AdviceFor(finding);
      return fmt::format(R"(["{}",{},{}])", NameOf(finding.cause), ClippedName(advice.problem),
                         ClippedName(advice.remedy));
    };
    return fmt::format(
        R"({{"subject":{},"merged_below":{},"labels":{},"modules":{},"causes":{},"threads":{},)"
        R"("unlisted_threads":{},"nodes":{},"events":[{}]}})",
        PageName(subject), least_, labels, JsonArray(modules_.values(), ClippedName),
        JsonArray(findings_.values(), cause), JsonArray(listed_threads_, thread),
        profile_.threads.size() - listed_threads_.size(), NodesJson(places), events);
  }

 private:
  struct Row {
    std::array<uint32_t, 3> key;  // Its node, its thread and its flaw.
    Weight weight;
  };

  bool IsKept(uint32_t node) const { return importance_.of_node[node] >= least_; }

  uint32_t NodeOf(const CallTree::Row& row) {
    if (IsKept(row.node)) return kept_[row.node];
    const uint32_t sampled = profile_.SampledNode(row);
    if (IsKept(sampled)) return kept_[row.node];
    const uint32_t merged = nodes_.Of({kept_[row.node], labels_.Of(kMerged)});
    const uint32_t label = profile_.nodes[sampled].second;
    return importance_.of_sampled_label[label] >= least_ ? nodes_.Of({merged, labels_.Of(label)})
                                                         : merged;
  }

  // The most important first. The rest share the place after the last.
  void ListThreads() {
    listed_threads_.resize(profile_.threads.size());
    std::iota(listed_threads_.begin(), listed_threads_.end(), 0);
    std::ranges::stable_sort(listed_threads_, std::greater(),
                             [&](uint32_t thread) { return importance_.of_thread[thread]; });
    listed_threads_.resize(std::min(listed_threads_.size(), kThreadsListed));
    thread_places_.assign(profile_.threads.size(), listed_threads_.size());
    for (size_t place = 0; place < listed_threads_.size(); ++place)
      thread_places_[listed_threads_[place]] = place;
  }

  std::string LabelJson(uint32_t index) {
    if (index == kAll) return R"(["all","all"])";
    if (index == kMerged) return R"(["merged","[rare calls]"])";
    const ProfileLabel& label = profile_.labels[index];
    std::string_view kind = kKindNames[label.kind];
    std::string name(LabelOf(label.kind == ProfileLabel::kCut   ? Seam::kCut
                             : label.kind == ProfileLabel::kGap ? Seam::kGap
                                                                : Seam::kJoin));
    std::string module;
    if (label.kind == ProfileLabel::kThread) name = profile_.thread_names[label.name];
    if (label.is_function()) {
      const ProfileFunction& function = profile_.functions[label.name];
      name = function.name;
      module = function.module;
      if (function.is_inlined) kind = "inlined";
      if (function.in_kernel && !function.is_inlined) kind = "kernel";
    }
    return fmt::format(R"(["{}",{},{}{}])", kind, ClippedName(name), modules_.Of(module),
                       label.is_flaw() ? fmt::format(",{}", findings_.Of(label.finding)) : "");
  }

  // How far before each node its parent is, and its label.
  std::string NodesJson(const std::vector<uint32_t>& places) const {
    std::vector<CallTree::Node> ordered(places.size());
    for (size_t node = 1; node < places.size(); ++node) {
      const auto [parent, label] = nodes_.values()[node];
      ordered[places[node]] = {places[node] - places[parent], label};
    }
    std::string text;
    for (const auto& [distance, label] : ordered) AppendPacked(text, {distance, label});
    return '"' + text + '"';
  }

  // A row is how far its node is after the last one's, then its thread, flaw, samples and weight.
  // The weight is in a unit that divides them all, which is usually the period.
  static std::string EventJson(const std::string& name, std::vector<Row>& rows,
                               const std::vector<uint32_t>& places) {
    uint64_t unit = 0;
    for (Row& row : rows) {
      row.key[0] = places[row.key[0]];
      unit = std::gcd(unit, row.weight.sum);
    }
    std::ranges::sort(rows, {}, &Row::key);
    std::string text;
    uint32_t last_node = 0;
    for (auto row = rows.begin(); row != rows.end();) {
      const auto [node, thread, flaw] = row->key;
      Weight weight;
      for (const auto key = row->key; row != rows.end() && row->key == key; ++row)
        weight.Add(row->weight);
      AppendPacked(text, {node - std::exchange(last_node, node), thread, flaw, weight.samples,
                          weight.sum / unit});
    }
    return fmt::format(R"({{"name":{},"unit":{},"rows":"{}"}})", ClippedName(name), unit, text);
  }

  const Profile& profile_;
  const Importance& importance_;
  double least_;
  std::vector<uint32_t> kept_;  // The page's node for each node, or for its nearest kept caller.
  Numbering<CallTree::Node> nodes_;
  Numbering<uint32_t> labels_;
  Numbering<uint32_t> findings_;
  Numbering<std::string> modules_;
  std::vector<uint32_t> listed_threads_;
  std::vector<uint32_t> thread_places_;
  std::vector<std::vector<Row>> rows_;  // By event.
};

}  // namespace

std::string FlameGraphHtml(const Profile& profile, std::string_view subject, size_t most_bytes) {
  constexpr double kFirstLeast = 1e-7;
  const Importance importance(profile);
  for (double least = 0;; least = std::max(2 * least, kFirstLeast)) {
    const size_t nodes =
        std::ranges::count_if(importance.of_node, [&](double share) { return share >= least; });
    if (nodes > most_bytes / kLeastBytesOfNode) continue;
    const std::string json = FlameData(profile, importance, least).Json(subject);
    // HtmlPage() writes six bytes for each '<'.
    const size_t size = json.size() + 5 * std::ranges::count(json, '<');
    if (size <= most_bytes || nodes == 0)
      return HtmlPage(FlameGraphFiles(), {"profile.js", "graph.js", "page.js"}, json);
  }
}

}  // namespace truestack
