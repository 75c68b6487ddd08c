"""Checks README.md, CHANGELOG.md, docs/ and tests/README.md against the tree:

- each ```c or ```cpp block compiles alone: for Linux, or for the port named after the language;
- every public function is named in docs/, and every weft_ name in the manual exists;
- every relative link leads to a file, and to a heading if it names one;
- every test, model and make goal that the index of faults in tests/README.md names exists."""

import fnmatch
import functools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

TARGETS = {"linux": "PORT=linux", "sim": "PORT=sim", "cortex-m": "BOARD=qemu-mps2-an386"}
LANGUAGES = {"c": "c", "cpp": "c++", "c++": "c++"}
# A sample may define what only the rest of a program would use.
STRICT = ["-fsyntax-only", "-Werror", "-Wno-unused-function", "-Wno-unused-variable"]
TESTS_PAGE = Path("tests/README.md")

FENCE = re.compile(r"^[ \t]*```+[ \t]*([^\n]*)\n(.*?)^[ \t]*```+[ \t]*$", re.M | re.S)
LINK = re.compile(r"\]\(<?([^)>\s]+)[^)]*\)|^\[[^]]+\]:\s+(\S+)|\b(?:src|href)=\"([^\"]+)", re.M)
DECLARATION = re.compile(r"^(?!typedef)\w[^(){};=#]*?\b(weft_\w*[a-z0-9])\(", re.M)
TEST = re.compile(r"^[A-Z_]+\((\w+)", re.M)
TEST_PREFIX = re.compile(r"TEST\((\w+)##")


def read(path):
    return path.read_text(encoding="utf-8-sig", errors="replace")


def prose_of(page):
    return FENCE.sub("", read(page))


@functools.cache
def compiler_for(port):
    command = [os.environ.get("MAKE", "make"), "-s", TARGETS[port], "sample-compiler"]
    return shlex.split(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)


def check_samples(page):
    text = read(page)
    for block in FENCE.finditer(text):
        language, port, *_ = *block[1].lower().split(), "linux", "linux"
        if language not in LANGUAGES:
            continue
        line = text.count("\n", 0, block.start(2)) + 1
        if port not in TARGETS:
            yield f"{page}:{line - 1}: the port is one of: {' '.join(TARGETS)}"
            continue
        run = subprocess.run([*compiler_for(port), *STRICT, "-x", LANGUAGES[language], "-"],
                             input=f'#line {line} "{page}"\n{block[2]}', capture_output=True,
                             encoding="utf-8")
        yield run.returncode != 0 and f"{page}:{line}: the sample does not compile\n{run.stderr}"


def anchors_of(page):
    """As GitHub makes them from the headings."""
    anchors = set(re.findall(r"<a (?:id|name)=\"([^\"]+)", read(page)))
    for heading in re.findall(r"^#+ +(.*?) *$", prose_of(page), re.M):
        stem = anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        repeat = 0
        while anchor in anchors:
            repeat += 1
            anchor = f"{stem}-{repeat}"
        anchors.add(anchor)
    return anchors


def check_links(page):
    for link in map("".join, LINK.findall(re.sub(r"`[^`]*`", "", prose_of(page)))):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = map(unquote, link.partition("#"))
        target = page.parent / path if path else page
        found = target.exists() and (target.suffix != ".md" or anchor in {"", *anchors_of(target)})
        yield not found and f"{page}: the link {link} leads nowhere"


def names_in(paths):
    return {name for path in paths for name in re.findall(r"\bweft_\w+", read(path))}


def check_functions_are_named():
    headers = [header for pattern in ("kernel/include/**/*.h", "ports/*/include/**/*.h")
               for header in Path().glob(pattern) if "private" not in header.parts]
    documented = names_in(Path("docs").rglob("*.md"))
    for header in sorted(headers):
        missing = sorted(set(DECLARATION.findall(read(header))) - documented)
        yield missing and f"{header}: not named in docs/: {' '.join(missing)}"


def check_names_exist(pages):
    """A name that ends in _ stands for all that begin with it."""
    known = names_in(path for top in ("kernel", "compat", "ports", "tools", "packaging")
                     for path in Path(top).rglob("*") if path.is_file())
    known |= {name[:end + 1] for name in known for end, c in enumerate(name) if c == "_"}
    for page in pages:
        unknown = sorted(set(re.findall(r"\bweft_\w+", prose_of(page))) - known)
        yield unknown and f"{page}: not in the code: {' '.join(unknown)}"


def check_index_of_tests():
    """A name that ends in * stands for all that begin with it."""
    source = "".join(map(read, Path("tests").rglob("*.[ch]")))
    prefixes = ["", *TEST_PREFIX.findall(source)]  # what a macro pastes in front of its argument
    tests = {prefix + name for name in TEST.findall(source) for prefix in prefixes}
    tests |= {path.stem for path in Path("tests").rglob("*.pml")}
    goals = {goal for pattern in ("mk/*.mk", ".ci/*.mk") for path in Path().glob(pattern)
             for goal in re.findall(r"^([a-z-]+):", read(path), re.M)}
    known = tests | {f"make {goal}" for goal in goals}
    rows = read(TESTS_PAGE).split("| Shown by |")[1]
    for name in re.findall(r"`([^`]+)`", " ".join(re.findall(r"([^|]*)\|$", rows, re.M))):
        yield not fnmatch.filter(known, name) and f"{TESTS_PAGE}: there is no test {name}"


def main():
    pages = sorted([*Path().glob("*.md"), *Path("docs").rglob("*.md"), TESTS_PAGE])
    results = [*check_functions_are_named(), *check_names_exist(pages), *check_index_of_tests()]
    for page in pages:
        results += [*check_samples(page), *check_links(page)]
    faults = [result for result in results if result]
    for fault in faults:
        print("FAIL", fault)
    print(f"{len(results) - len(faults)} passed, {len(faults)} failed")
    return bool(faults)


sys.exit(main())
