# shellcheck shell=bash disable=SC2154,SC2015
# The newest commits of the branch and of a detached HEAD, which a reset moves.
recent_commits() {
    local tips=()
    ! has_branch || tips+=("refs/heads/$branch")
    run_git symbolic-ref -q HEAD >/dev/null || tips+=(HEAD)
    [ ${#tips[@]} -eq 0 ] || run_git log -n 50 --format='%H %s' "${tips[@]}" --
}

# set_aside REF: one commit that holds the edits, with HEAD and the branch as its parents.
# A second index leaves the real one alone, and works in the middle of a conflict too.
set_aside() {
    local index tree saved parents=(-p HEAD)
    index=$(run_git rev-parse --git-dir)/ct-index || return
    cp "${index%ct-index}index" "$index" &&
        GIT_INDEX_FILE=$index run_git add -u &&
        tree=$(GIT_INDEX_FILE=$index run_git write-tree)
    local written=$?
    rm -f "$index"
    [ "$written" -eq 0 ] || return "$written"
    ! has_branch || parents+=(-p "refs/heads/$branch")
    saved=$(run_git -c user.name=ct -c user.email=ct@localhost \
        commit-tree "${parents[@]}" -m 'Set aside by ct sync --reset' "$tree" 2>/dev/null) &&
        run_git update-ref "$1" "$saved"
}

# Bringing back a deleted file would remove whatever untracked thing stands at its path or above it.
is_way_clear() {
    local path
    run_git diff -z --no-renames --name-only --diff-filter=D HEAD | while IFS= read -r -d '' path; do
        [ ! -e "$path" ] || refuse "the untracked $path is in the way" || exit
        while :; do
            [ ! -L "$path" ] && [ ! -f "$path" ] || refuse "the untracked $path is in the way" || exit
            [[ $path == */* ]] || break
            path=${path%/*}
        done
    done
}

# `reset --hard` to the commit would write over untracked files. checkout refuses to.
reset() {
    local file
    # status cannot see edits behind these marks, so they would be neither kept nor undone.
    run_git ls-files -v | grep '^[a-zS]' | while IFS= read -r file; do
        [ ! -f "${file:2}" ] || {
            run_git update-index --no-assume-unchanged -- "${file:2}"
            run_git update-index --no-skip-worktree -- "${file:2}"
        }
    done
    is_way_clear && set_aside "$1" || return
    run_git reset -q --hard || return
    run_git checkout -q --no-overwrite-ignore -B "$branch" "$commit" && return
    run_git read-tree -m -u HEAD "$1" && run_git reset -q
    return 1
}
