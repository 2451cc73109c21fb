# shellcheck shell=bash disable=SC2154

# Prints `MODE COMMIT STAGE PATH` for each submodule.
submodules() { [ ! -f .gitmodules ] || run_git ls-files -s | grep ^160000; }

# in_submodules COMMAND...: runs it in each one that is checked out, at any depth. It finds the
# path in $place, and in $recorded the commit that the submodule should be at.
in_submodules() {
    [ -f .gitmodules ] || return 0
    local recorded path
    submodules | while read -r _ recorded _ path; do
        [ ! -e "$path/.git" ] ||
            (cd -- "$path" && place=${place-}$path/ && "$@" && in_submodules "$@") </dev/null || exit
    done
}

has_own_commit() {
    [ "$(run_git rev-parse HEAD)" != "$recorded" ] && [ -n "$(run_git rev-list -n 1 HEAD --not --remotes)" ]
}

submodule_edits() {
    local edited line
    edited=$(edits all) || return
    [ -z "$edited" ] || printf '%s\n' "$edited" | while IFS= read -r line; do
        printf '%s\n' "${line:0:3}$place${line:3}"
    done
    ! has_own_commit || printf ' M %s (a commit of its own)\n' "${place%/}"
}

# A submodule's HEAD is detached, so nothing else would hold such a commit after an update.
keep_own_commit() {
    ! has_own_commit || run_git update-ref "refs/ct/saved/$(run_git rev-parse --short HEAD)" HEAD
}

# One at a time, since git leaves them all half done if it cannot read one.
update_submodules() {
    local path failed=0
    in_submodules keep_own_commit && run_git submodule -q sync --recursive || return
    submodules | {
        while read -r _ _ _ path; do
            remote_git submodule -q update --init --recursive -- "$path" </dev/null || failed=1
        done
        exit "$failed"
    }
}
