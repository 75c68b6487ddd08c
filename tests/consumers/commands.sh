#!/bin/sh
# The Makefile as a newcomer meets it, mistakes included, in a copy whose path has a space.
. "$(dirname "$0")/../host/expect.sh"
unset MAKEFLAGS MFLAGS MAKELEVEL BUILD PORT BOARD V CHECKS INSIGHT SANITIZE VALGRIND

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/my work/weft"
cp -r Makefile README.md boards compat examples kernel linker mk ports tests tools "$work/my work/weft"
cd "$work/my work/weft" || exit

# says output command...: it must succeed, and print just that.
says() {
    expected=$1
    shift
    output=$(timeout 120 "$@" 2>&1) && [ "$(printf %s "$output" | tr -d '\r')" = "$expected" ]
    verdict "$*" $?
}

# Unoptimised, since only the build is under test.
make='make OPT=-O0 CFLAGS=-g0'
awk '/^```/ { inside = $0 == "```c"; next } inside' README.md >hello.c

# First, while there is no directory for the trace.
says "$(printf 'ready\n\ntrace: build/qemu-mps2/hello.json')" $make BOARD=qemu-mps2 CC=gcc APP=hello.c trace

says ready $make APP=hello.c run
touch before
says '' $make APP=hello.c
says '' find build -newer before -type f

for name in app obj flags sources 'my app' "it's (1); a=b&c:d"; do
    cp hello.c "../$name.c"
    says ready $make APP="../$name.c" run
done
says ready $make APP="$work/my work/app.c" run
says ready env HOME="$work/my work" $make 'APP=~/app.c' run
says ready build/linux/my_app

sed -i 's/"ready"/WORD/; 1i #include "word.h"' '../my app.c' ../app.c
for word in one two; do
    echo "#define WORD \"$word\"" >../word.h
    says $word $make APP='../my app.c' run
    says $word $make APP=../app.c run
done
cp hello.c app.c
says ready $make APP=app.c run
says two $make APP=../app.c run

{ printf '\357\273\277' && sed 's/$/\r/' hello.c; } >windows.c
says ready $make APP=windows.c run

printf '%s\n' '#include <cstdio>' '#include <weft.h>' \
    'int main() { return weft_run([](void *arg) { std::puts("ready"); return arg; }, 0, 0); }' >lambda.cpp
says ready $make APP=lambda.cpp run
says 'sum of squares: 385' $make APP=examples/pipeline.cpp run

says ready env PORT=8080 $make APP=hello.c run
says ready env BOARD=nucleo_f401re $make PORT=linux APP=hello.c run
says ready $make APP=hello.c WEFT_SEED=1 SWITCH=call V=0 run
output=$($make APP=hello.c SANITISE=address 2>&1) && echo "$output" | grep -q 'no option SANITISE'
verdict 'a misspelt option is named' $?

reports "no such file 'missing.c'" make APP=missing.c
reports "no such file 'examples'" make APP=examples
reports 'no such file' make APP='hello.c app.c'
reports 'SWITCH is one of' make SWITCH=cal
reports 'VALGRIND is 0 or 1' make VALGRIND=yes
reports 'not both' make PORT=sim BOARD=qemu-mps2
reports 'need a host' make BOARD=qemu-mps2 SANITIZE=address
reports 'need a host' make BOARD=qemu-mps2 VALGRIND=1
reports 'Debian package clang' make CC=clang-0
reports 'no space' make -n BUILD='my build' clean
reports 'no space' make -n BUILD=
reports 'holds the sources' make BUILD=.. clean
says 'rm -rf build' make clean
summarise
