# shellcheck shell=bash disable=SC2154,SC2015,SC2034,SC2119,SC2120
# The clone. ct sets $commit and $branch. Like all git here, these run inside sections.

is_clone() { [ -e "$1/.git" ] || refuse "$1"; }

enter() {
    { [ -e "$1/.git" ] || section clone is_clone "$1"; } && cd -P -- "$1" || finish
    clone=$PWD clone_turn=$PWD/.git/ct-turn submodule_store=$PWD/.ct/submodules.git
    [ ! -L "$clone_turn" ] || long_section "$longest_turn" turn await_turn "$clone_turn" || finish
}

make_own_folder() { mkdir -p "$clone/.ct" && echo '*' >"$clone/.ct/.gitignore"; }

# Prints HEAD's commit, then its branch, then the tags if it is given --tags.
position() { end_git rev-parse HEAD --symbolic-full-name HEAD "$@"; }

# Reads git's files and starts no process. It also fails where git keeps its refs in another way.
is_on_branch_at_commit() {
    local head tip
    { read -r head <.git/HEAD && read -r tip <".git/refs/heads/$branch"; } 2>/dev/null
    [ "${head-} ${tip-}" = "ref: refs/heads/$branch $commit" ]
}

is_at_commit() {
    local head
    ! is_on_branch_at_commit || return 0
    head=$(run_git rev-parse HEAD) || return
    [ "$head" = "$commit" ] || refuse "HEAD is $head"
}

# edits all|untracked: lists edited tracked files, with that much of submodules ignored.
edits() {
    run_git status --porcelain -uno --ignore-submodules="$1" || return
    # status is blind to files marked assume-unchanged or skip-worktree.
    local entry
    end_git ls-files -v | grep '^[a-zS]' | while IFS= read -r entry; do
        [ ! -f "${entry:2}" ] ||
            [ "$(run_git hash-object -- "${entry:2}")" = "$(run_git rev-parse ":0:${entry:2}")" ] ||
            printf ' M %s\n' "${entry:2}"
    done
    return 0
}

# A pin's index lacks the files of the folders that it shares with the clone.
code_edits() {
    local edited
    edited=$(edits untracked) || return
    [ -z "${pin-}" ] || edited=$(printf %s "$edited" | grep -v '^D ')
    printf %s "$edited"
}

all_edits() { edits all && in_submodules submodule_edits; }

# is_unedited LISTER...
is_unedited() {
    local edited
    edited=$("$@") || return
    printf %s "$edited"
    [ -z "$edited" ]
}

is_not_rebasing() {
    local folder
    folder=$(run_git rev-parse --git-dir) || return
    [ ! -d "$folder/rebase-merge" ] && [ ! -d "$folder/rebase-apply" ]
}

remote_name() {
    if run_git config remote.origin.url >/dev/null; then
        echo origin
    else
        run_git config "branch.$branch.remote" || run_git remote | head -n 1 | grep . || echo origin
    fi
}

# With all that comes before it, which a pack that had a gap may have left out.
has_commit() { run_git rev-list --quiet --objects "$commit" --not --branches --remotes --glob=refs/ct -- 2>/dev/null; }

fetch() {
    local remote
    remote=$(remote_name)
    remote_git fetch -q --no-recurse-submodules "$remote" "+refs/heads/$branch:refs/remotes/$remote/$branch"
}

read_origin() { remote_git ls-remote "$(remote_name)" "refs/heads/$branch"; }

# A silent origin fails soon, and a large fetch from one that answers gets the whole section.
fetch_commit() {
    seconds=$timeout fetch
    local fetched=$?
    if [ "$fetched" -eq 124 ]; then
        seconds=$((timeout / 2 + 1)) read_origin >/dev/null || return
        fetch
        fetched=$?
    fi
    has_commit && return
    [ "$fetched" -eq 0 ] || return "$fetched"
    refuse "the clone's origin does not have commit $commit"
}

# Origin never has a snapshot.
obtain() {
    local fetched=1
    has_commit && return
    if [ -n "$may_fetch" ] && [ -z "${is_snapshot-}" ]; then
        fetch_commit && return
        fetched=$?
    fi
    known_commits
    echo want commit
    return "$fetched"
}

# A commit never changes, so the last one that does not is remembered.
uses_lfs() {
    local plain mark=$clone/.git/ct-no-lfs
    read -r plain <"$mark"
    [ "${plain-}" != "$commit" ] || return
    run_git grep -q filter=lfs "$commit" -- .gitattributes '*/.gitattributes' && return
    [ $? -ne 1 ] || echo "$commit" >|"$mark"
    return 1
} 2>/dev/null

lfs_works() { run_git lfs version >/dev/null 2>&1 && run_git config filter.lfs.smudge >/dev/null; }

# Without git-lfs, pointer files would pass for a clean tree, or a merge would stop half done.
has_lfs() {
    lfs_works || ! run_git grep -l '^version https://git-lfs' "$commit" -- | cut -d: -f2- | grep . >&2
}

fetch_lfs() {
    lfs_works && [ -n "$(missing_lfs_objects)" ] || return 0
    [ -z "$may_fetch" ] || ! remote_git lfs fetch "$(remote_name)" "$commit" >/dev/null || return 0
    missing_lfs_objects
    return 1
}

fill_lfs() { ! lfs_works || ! run_git lfs ls-files | grep -q '^[0-9a-f]* - ' || { fetch_lfs && run_git lfs checkout; }; }

has_branch() { run_git rev-parse -q --verify "refs/heads/$branch" >/dev/null; }

# `merge --ff-only` succeeds on a clone that is ahead, so look for commits of its own first.
can_advance() {
    local own
    own=$(
        ! has_branch || run_git log -n 10 --format='%h %s' "$commit..refs/heads/$branch" -- || exit
        run_git symbolic-ref -q HEAD >/dev/null ||
            run_git log -n 10 --format='%h %s' HEAD --not "$commit" --branches --remotes --tags --
    ) || return
    printf %s "$own"
    [ -z "$own" ]
}

# git exits with the status of its post-checkout hook, so a checkout is judged by its result.
only_hook_failed() {
    [ "$(run_git rev-parse HEAD)" = "$commit" ] && [ -z "$(run_git ls-files -d)" ] && echo hook
} 2>/dev/null

switch_branch() {
    run_git checkout -q --no-overwrite-ignore "$@" && return
    [ "$(run_git symbolic-ref -q HEAD)" = "refs/heads/$branch" ] && echo hook
}

advance() {
    # The user's own git may be at work.
    local tries=3
    while [ -e .git/index.lock ] && ((tries--)); do sleep 1; done
    if [ "$(run_git symbolic-ref -q HEAD)" != "refs/heads/$branch" ]; then
        if ! has_branch; then
            switch_branch -b "$branch" "$commit" || return
            run_git branch -q -u "$(remote_name)/$branch" 2>/dev/null
        fi
        switch_branch "$branch" -- || return
    fi
    run_git merge -q --ff-only --no-overwrite-ignore "$commit"
}

# Everything that could stop a checkout half way, before the checkout.
prepare() {
    long_section 900 fetch obtain || finish
    ! uses_lfs || { section lfs has_lfs && long_section 900 fetch fetch_lfs; } || finish
}

# What a checkout leaves undone. A submodule that cannot be read may be one that no job needs.
complete_checkout() {
    if [ -f .gitmodules ]; then
        take_turn "$clone_turn"
        long_section 900 submodules update_submodules || [ -z "$may_want" ] || finish
    fi
    ! uses_lfs || { section lfs has_lfs && long_section 900 fetch fill_lfs; } || finish
    is_on_branch_at_commit || section "head ${pin-}" is_at_commit || finish
    end_turn
}

# fast_forward CHECK...: the check runs first if the clone has to move.
fast_forward() {
    ! is_on_branch_at_commit || return 0
    [ "$(position 2>/dev/null)" != "$commit"$'\n'"refs/heads/$branch" ] || return 0
    take_turn "$clone_turn"
    section rebase is_not_rebasing && "$@" || finish
    prepare
    section diverged can_advance && long_section 900 checkout advance || finish
}

has_not_moved() { is_on_branch_at_commit || section moved is_at_commit; }
