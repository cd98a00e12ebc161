#!/usr/bin/env python3
"""Writes debian.lock from debian_sets.txt and today's Debian.

With arguments SET:PORT, it writes only those, which may be of Debian's newest packages.
It needs apt and Debian's keyring, which check the signature over each checksum.
"""

import getpass
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

HERE = Path(__file__).parent
HEADER = "# Written by update_lock.py. Each line is: SHA256 PORT FILE SET,SET...\n"
NEWEST = "unstable experimental"
# A release candidate of perf counts, and nothing else of experimental does.
PREFERENCES = "Package: linux-perf\nPin: release a=experimental\nPin-Priority: 500\n"
Package = dict[str, str]


def read_index(mirror: str, release: str, port: str) -> dict[str, Package]:
    with tempfile.TemporaryDirectory() as state:
        Path(state, "lists/partial").mkdir(parents=True)
        Path(state, "none").mkdir()
        Path(state, "status").touch()
        Path(state, "sources.list").write_text(
            "".join(f"deb {mirror} {suite} main\n" for suite in release.split())
        )
        Path(state, "preferences").write_text(PREFERENCES)
        settings = {
            "APT::Architecture": port,
            "APT::Architectures": port,
            "Dir::State": state,
            "Dir::State::status": f"{state}/status",
            "Dir::Cache": state,
            "APT::Sandbox::User": getpass.getuser(),
            "Dir::Etc::sourcelist": f"{state}/sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::Etc::preferences": f"{state}/preferences",
            "Dir::Etc::preferencesparts": f"{state}/none",
        }
        options = [f"-o{name}={value}" for name, value in settings.items()]
        subprocess.run(["apt-get", "-qq", *options, "update"], check=True)
        text = subprocess.check_output(["apt-cache", *options, "dumpavail"], text=True)
    stanzas = [dict(re.findall(r"(?m)^(\S+): (.*)$", part)) for part in text.split("\n\n")]
    provided = {
        name.split()[0]: stanza
        for stanza in stanzas
        for name in stanza.get("Provides", "").split(",")
        if name.strip().startswith("libboost")  # Its users depend on a name that it provides.
    }
    return provided | {stanza["Package"]: stanza for stanza in stanzas if stanza}


def read_sets() -> dict[tuple[str, str], list[str]]:
    """The words of each set on each port."""
    sets: dict[tuple[str, str], list[str]] = defaultdict(list)
    for line in (HERE / "debian_sets.txt").read_text(encoding="utf-8-sig").splitlines():
        if fields := line.partition("#")[0].split():
            pattern, ports, *words = fields
            for name in {name for name, _ in sets if fnmatch(name, pattern)} or {pattern}:
                for port in ports.split(","):
                    sets[name, port] += words
    return sets


def release_of(set_name: str) -> str:
    if set_name.startswith("newest-"):
        return NEWEST
    return "trixie" if set_name.startswith("debian13-") else "bookworm"


def first_present(choices: str, index: dict[str, Package]) -> str | None:
    names = [re.split(r"[ :]", choice.strip())[0] for choice in choices.split("|")]
    return next((name for name in names if name in index), None)


def resolve(words: list[str], index: dict[str, Package]) -> set[str]:
    followed = ["lib*", "zlib*"] + [word[1:] for word in words if word[0] == "+"]
    left_out = [word[1:] for word in words if word[0] == "!"]
    pending = []
    for word in words:
        if name := first_present(word, index):
            pending.append(name)
        elif word[0] not in "+!" and not word.endswith("|"):
            sys.exit(f"debian_sets.txt: Debian has no {word} for its set")
    found: set[str] = set()
    while pending:
        package = index[pending.pop()]
        found.add(package["Package"])
        for choices in f"{package.get('Pre-Depends', '')},{package.get('Depends', '')}".split(","):
            name = first_present(choices, index)
            if name and name not in found and any(fnmatch(name, each) for each in followed):
                pending += [] if any(fnmatch(name, each) for each in left_out) else [name]
    return found


def main() -> None:
    script = HERE / "unpack_debian.sh"
    mirror = subprocess.check_output(["bash", script, "--mirror"], text=True).strip()
    sets = read_sets()
    lines = []
    sources = defaultdict(list)
    asked = sys.argv[1:]
    if unknown := set(asked) - {f"{name}:{port}" for name, port in sets}:
        sys.exit(f"debian_sets.txt has no {', '.join(sorted(unknown))}; give SET:PORT")
    for name, port in sorted(sets):
        if f"{name}:{port}" in asked or (not asked and release_of(name) != NEWEST):
            sources[release_of(name), port].append(name)
    for (release, port), its_sets in sorted(sources.items()):
        index = read_index(mirror, release, port)
        users = defaultdict(list)
        for name in its_sets:
            for package in resolve(sets[name, port], index):
                users[package].append(name)
        for package, names in sorted(users.items()):
            file = index[package]["Filename"].removeprefix("pool/main/")
            lines.append(f"{index[package]['SHA256']} {port} {file} {','.join(names)}\n")
    (HERE / "debian.lock").write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main()
