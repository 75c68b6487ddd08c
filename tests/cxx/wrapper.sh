#!/bin/sh
# wrapper.sh with without compiler flags...: wrapper.cpp on a host, built with exceptions and
# without, and then what must not compile.
. "$(dirname "$0")/../host/expect.sh"
ulimit -c 0

for program in "$1" "$2"; do
    silent "$program"
    reports 'a handle with no fiber' "$program" empty 2>/dev/null
    reports 'called weft_exit' "$program" exit 2>/dev/null
done
for owner in handle group detached; do
    reports 'terminat(e called|ing)' "$1" $owner 2>/dev/null
done

shift 2
reports 'must be trivially copyable.*must be copyable.*cannot be const.*must return void' \
    "$@" -fsyntax-only -xc++ - <<'END'
#include <weft.hpp>
struct Owner { ~Owner(); };
struct Unique { Unique(Unique &&) = default; };
weft::channel<Owner> owners;
weft::channel<Unique> uniques;
weft::channel<const int> constants;
int status = weft::run([] { return 1; });
END
summarise
