#include "exec/place.hpp"

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace ptxlab::exec {
namespace {

// ssh puts the name into a ProxyCommand or a Match line, which a shell reads.
void check_host(const std::string& host) {
  if (host.empty() || host.starts_with('-') || contains(host, "@-") ||
      !std::ranges::all_of(host, [](char c) { return is_word_character(c) || contains(".-@:%/+", {&c, 1}); }))
    throw Error("write it as ssh:HOST or ssh:USER@HOST; a port, a key or a jump host goes into ~/.ssh/config");
}

// srun takes the start of a long option for the whole, and short ones in a row.
bool disturbs_streams(const std::string& option) {
  if (size_t at = option.find_first_not_of("-EHOQXZsuv"); !option.starts_with("--"))
    return at != std::string::npos && contains("ilo", option.substr(at, 1));
  std::string name = option.substr(0, option.find('='));
  return std::ranges::any_of(Strings{"--pty", "--label", "--input", "--output"},
                             [&](const std::string& whole) { return whole.starts_with(name); });
}

// srun would run any other word as the job's program.
void check_options(const Strings& words) {
  bool may_be_value = false;
  for (const auto& word : words) {
    bool is_option = word.starts_with('-') && word != "-" && word != "--";
    if (!is_option && (!may_be_value || one_of(word, {":", "--"}))) throw Error("'{}' is not an option of srun", word);
    if (is_option && disturbs_streams(word))
      throw Error("{} would disturb the streams over which ptxlab speaks to the job", word);
    may_be_value = is_option && (word.starts_with("--") ? !contains(word, "=") : word.size() == 2);
  }
}

// Only a digest and a number are put into it. It is one line without ' or !, so that any login shell can quote it. $1
// is where a shared file system would have the binary. The copy proves itself whole, and able to run there.
std::string start_script(std::string_view binary) {
  return sformat(
      R"(d="${{XDG_CACHE_HOME:-$HOME/.cache}}/ptxlab"; f="$d/worker-{0}"; )"
      R"(whole() {{ "$1" worker --is {0} </dev/null; }}; )"
      R"(if whole "$1" 2>/dev/null; then f="$1"; elif whole "$f" 2>/dev/null; then touch "$f" 2>/dev/null; else )"
      R"(mkdir -p "$d" && t=$(mktemp "$f.XXXXXX") || exit; trap "rm -f \"\$t\"" EXIT; trap exit HUP INT TERM PIPE; )"
      R"(echo {2}; head -c {1} >"$t" && chmod 700 "$t" && whole "$t" && mv -f "$t" "$f" || exit; )"
      R"(find "$d" -maxdepth 1 -name "worker-*" -mtime +30 -delete; fi; exec "$f" worker --relay)",
      digest_of(binary).hex(), binary.size(), wants_binary);
}

}  // namespace

Place Place::parse(const std::string& text) {
  if (text == "local") return {Kind::local, text};
  if (text.starts_with("ssh:")) {
    check_host(text.substr(4));
    return {Kind::ssh, text, {text.substr(4)}};
  }
  if (text != "slurm" && !text.starts_with("slurm:"))
    throw Error("it should be ssh:HOST, slurm, 'slurm:SRUN OPTIONS' or local");
  Place place{Kind::slurm, text, split_words(text == "slurm" ? "" : text.substr(6))};
  check_options(place.words);
  return place;
}

Strings relay_command(const Place& place, std::string_view binary) {
  if (place.kind == Place::Kind::local) return {own_executable(), "worker", "--relay"};
  if (place.kind == Place::Kind::ssh)
    return {"ssh", "-T", "-o", "RemoteCommand=none", "--", place.words[0], sformat("sh -c '{}'", start_script(binary))};
  Strings command = {"srun", "--job-name=ptxlab"};
  command.insert(command.end(), place.words.begin(), place.words.end());
  command.insert(command.end(), {"--nodes=1", "--ntasks=1", "--unbuffered", "/bin/sh", "-c", start_script(binary), "sh",
                                 own_executable()});
  return command;
}

}  // namespace ptxlab::exec
