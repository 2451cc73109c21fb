# shellcheck shell=bash disable=SC2154
# run_marked [FOLDER]: runs $line in the account's own shell. What its rc file prints before the
# tag is no output of the command's.
run_marked() {
    [ $# -eq 0 ] || cd -- "$1" || return
    set -o pipefail
    { { "${SHELL:-sh}" -c "echo $tag
$line" | after_tag >&4; } 2>&1 | mark_stderr; } 4>&1
}

after_tag() {
    local greeting
    while IFS= read -r greeting && [[ $greeting != *"$tag" ]]; do :; done
    cat
}

mark_stderr() {
    local words
    while IFS= read -r words || [ -n "$words" ]; do printf '%s%s\n' "$separator" "$words"; done
}
