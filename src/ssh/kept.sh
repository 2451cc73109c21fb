# shellcheck shell=bash disable=SC2154
# Runs the scripts that follow on stdin, each in a subshell. One starts after a line with the tag and
# its size in bytes, so that a script which the connection cut short does not half run.

# A script is too long to be exported.
set +a

read_script() {
    local word size count=-N LC_ALL=C
    # -n takes a system call for each byte, but older versions have nothing better.
    ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)) || count=-n
    while read -r word size; do
        [[ $word == "$tag" && -n $size ]] || continue
        IFS= read -r -d '' "$count" "$size" next_script
        return
    done
    return 1
}

while read_script; do
    (eval "$next_script") || exit
done
