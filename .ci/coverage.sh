#!/bin/sh
# Merges gcov's counts for kernel/ over every object under a directory, and fails below the given
# percentages. With a fourth argument it also lists each line and branch that was missed.
set -eu
directory=$1 line_target=$2 branch_target=$3 verbose=${4:-}

# One object at a time: given several, gcov repeats the functions that they share.
find "$directory" -name '*.gcno' -exec gcov --branch-counts --branch-probabilities --stdout {} \; \
    2>/dev/null |
    awk -v line_target="$line_target" -v branch_target="$branch_target" -v verbose="$verbose" '
function note(kind, key, reached) {
    if (!((kind, key) in hit)) {
        total[kind, file]++
        total[kind]++
        hit[kind, key] = 0
    }
    if (reached && !hit[kind, key]) {
        hit[kind, key] = 1
        covered[kind, file]++
        covered[kind]++
    }
}

# A line that has more branches on one port than on another counts once for each form.
function end_line(    i) {
    for (i = 0; i < branches; i++)
        note("branch", place ": branch " i + 1 " of " branches, taken[i])
    branches = 0
}

function share(key) {
    return sprintf("%5.1f%% of %4d", total[key] ? 100 * covered[key] / total[key] : 100, total[key])
}

/^ *-: *0:Source:/ {
    end_line()
    file = $0
    sub(/.*:Source:/, "", file)
    wanted = file ~ /^kernel\//
}
!wanted { next }
/^branch / { taken[branches++] = $3 == "taken" && $4 > 0 }
/^ *(#####|[0-9]+\*?): *[0-9]+:/ {
    end_line()
    split($0, field, ":")
    place = file ":" field[2] + 0
    files[file] = 1
    note("line", place, field[1] + 0 > 0)
}

END {
    end_line()
    for (key in hit)
        if (verbose && !hit[key])
            print substr(key, index(key, SUBSEP) + 1) | "sort -V"
    close("sort -V")
    format = "%-42s %14s  %14s\n"
    printf format, "file", "lines", "branches"
    fflush()
    for (file in files)
        printf format, file, share("line" SUBSEP file), share("branch" SUBSEP file) | "sort"
    close("sort")
    printf format, "kernel/", share("line"), share("branch")
    if (!total["line"] || 100 * covered["line"] < line_target * total["line"] ||
        100 * covered["branch"] < branch_target * total["branch"]) {
        print "coverage is below " line_target "% of lines or " branch_target "% of branches"
        exit 1
    }
}'
