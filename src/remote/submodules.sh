# shellcheck shell=bash disable=SC2154,SC2030,SC2031
# The loops here are subshells, and the functions that they call read their variables.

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

# submodule_setting KEY: of the submodule at $path.
submodule_setting() {
    local key value
    while IFS=$'\n' read -r -d '' key value; do
        [ "$value" != "$path" ] || run_git config "${key%.path}.$1"
    done < <(run_git config -z -f .gitmodules --get-regexp '\.path$')
}

was_uploaded() { [ -d "$submodule_store" ] && run_git --git-dir="$submodule_store" rev-parse -q --verify "carried/$recorded" >/dev/null; }

take_uploaded() {
    if [ ! -e "$path/.git" ]; then
        git_init --template= -- "$path" && run_git --git-dir="$path/.git" remote add origin "$(submodule_setting url)" || return
    fi
    (cd -- "$path" && run_git -c fetch.unpackLimit=1 -c protocol.file.allow=always fetch -q --update-shallow \
        "$submodule_store" "carried/$recorded:refs/remotes/carried/$recorded")
}

has_recorded() { [ -e "$path/.git" ] && (cd -- "$path" && run_git cat-file -e "$recorded^{commit}" 2>/dev/null); }

update_submodule() {
    ! has_recorded || [ "$(cd -- "$path" && run_git rev-parse HEAD 2>/dev/null)" != "$recorded" ] || return 0
    run_git submodule -q init -- "$path" || return
    [ "$(submodule_setting update)" != none ] || return 0
    has_recorded || ! was_uploaded || take_uploaded || return
    if has_recorded; then
        (cd -- "$path" && run_git checkout -q "$recorded")
    elif [ -z "$may_fetch" ] || ! remote_git submodule -q update -- "$path"; then
        printf 'want submodule %s %s\n' "$recorded" "${place-}$path"
        return 1
    fi
}

# One at a time, since git leaves them all half done if it cannot read one.
update_each_submodule() {
    local recorded path failed=0
    submodules | {
        while read -r _ recorded _ path; do
            { update_submodule && (cd -- "$path" && place=${place-}$path/ && update_each_submodule); } </dev/null || failed=1
        done
        exit "$failed"
    }
}

update_submodules() {
    in_submodules keep_own_commit && run_git submodule -q sync --recursive || return
    update_each_submodule && return
    (cd "$submodule_store" 2>/dev/null && known_commits)
    return 1
}
