# shellcheck shell=bash disable=SC2154
# Runs the scripts that follow on stdin, each in a subshell. One starts after a line with the tag and
# ends with a zero byte, so that a script which the link cut short does not half run.

read_script() {
    local line LC_ALL=C
    while read -r line && [ "$line" != "$tag" ]; do :; done
    IFS= read -r -d '' next_script
}

while read_script; do
    (eval "$next_script") || exit
done
