# shellcheck shell=bash disable=SC2154,SC2015
# The newest commits of the branch and of a detached HEAD, which a reset moves.
recent_commits() {
    local tips=()
    ! has_branch || tips+=("refs/heads/$branch")
    run_git symbolic-ref -q HEAD >/dev/null || tips+=(HEAD)
    [ ${#tips[@]} -eq 0 ] || run_git log -n 50 --format='%H %s' "${tips[@]}" --
}

# commit_aside TREE OPTION...
commit_aside() {
    run_git -c user.name=ct -c user.email=ct@localhost commit-tree -m 'Set aside by ct sync --reset' "$@" 2>/dev/null
}

# A new index has no file times to trust, so every file is read. It also works in the middle of a conflict.
tree_of_files() {
    local index
    index=$(run_git rev-parse --git-dir)/ct-index || return
    rm -f "$index"
    run_git ls-files -s -z | GIT_INDEX_FILE=$index run_git update-index -z --index-info &&
        GIT_INDEX_FILE=$index run_git add -u &&
        GIT_INDEX_FILE=$index run_git write-tree
    local written=$?
    rm -f "$index"
    return "$written"
}

# set_aside REF: one commit that holds the edits. Its parents are HEAD, the branch, and what was staged.
set_aside() {
    local tree staged saved parents=(-p HEAD)
    tree=$(tree_of_files) || return
    ! has_branch || parents+=(-p "refs/heads/$branch")
    if staged=$(run_git write-tree 2>/dev/null) && [ "$staged" != "$tree" ] && ! run_git diff --cached --quiet; then
        staged=$(commit_aside "$staged" -p HEAD) || return
        parents+=(-p "$staged")
    fi
    saved=$(commit_aside "$tree" "${parents[@]}") && run_git update-ref "$1" "$saved"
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

# undo_edits REF
undo_edits() {
    local file
    # status cannot see edits behind these marks, so they would be neither kept nor undone.
    run_git ls-files -v | grep '^[a-zS]' | while IFS= read -r file; do
        [ ! -f "${file:2}" ] || {
            run_git update-index --no-assume-unchanged -- "${file:2}"
            run_git update-index --no-skip-worktree -- "${file:2}"
        }
    done
    is_way_clear && set_aside "$1" && run_git reset -q --hard
}

undo_submodule_edits() { [ -z "$(submodule_edits)" ] || undo_edits "$1"; }

# `reset --hard` to the commit would write over untracked files. checkout refuses to.
reset() {
    in_submodules undo_submodule_edits "$1" && undo_edits "$1" || return
    run_git checkout -q --no-overwrite-ignore -B "$branch" "$commit" && return
    run_git read-tree -m -u HEAD "$1" && run_git reset -q
    return 1
}

is_whole() {
    ! run_git fsck --connectivity-only --no-dangling 2>&1 |
        grep -E '^(missing|broken link)|invalid sha1 pointer|corrupt' | head -n 3 | grep . >&2
}

# new_git_folder URL: clones into .ct/new. The clone's own address for the remote comes first.
new_git_folder() {
    local url
    url=$(run_git config -f .git/config remote.origin.url 2>/dev/null) || url=$1
    make_own_folder && rm -rf .ct/new || return
    clone_or_init .ct/new "$url" -n
}

# replace_git_folder KEPT: the files stay.
replace_git_folder() {
    local part
    for part in info worktrees modules; do
        [ ! -d ".git/$part" ] || cp -R ".git/$part" .ct/new/.git/ || return
    done
    mv .git "$1" && mv .ct/new/.git .git && rmdir .ct/new || return
    [ ! -L "$1/ct-turn" ] || mv "$1/ct-turn" .git/
}
