# shellcheck shell=bash disable=SC2154
# The way by which commits come from the laptop. With $may_fetch a script tries origin first. With
# $may_want, a section that lacks something prints a `want` line and fails, and ct uploads it.

# What the laptop need not send to this repository.
known_commits() {
    run_git for-each-ref --sort=-committerdate --count=200 --format='tip %(objectname)' refs/heads refs/remotes refs/ct
    run_git rev-list -n 20 HEAD -- 2>/dev/null | sed 's/^/tip /'
    sed 's/^/boundary /' "$(run_git rev-parse --git-dir)/shallow" 2>/dev/null
    return 0
}

# git_init OPTION...: for objects with ids like $commit.
git_init() {
    [ ${#commit} -eq 40 ] || set -- --object-format=sha256 "$@"
    run_git init -q "$@"
}

# init_clone FOLDER URL: a clone with no commit yet.
init_clone() {
    [ -z "$(ls -A -- "$1" 2>/dev/null)" ] || refuse "$1 already exists and is not empty" || return
    git_init -- "$1" && cd -- "$1" && run_git symbolic-ref HEAD "refs/heads/$branch" &&
        run_git remote add origin "$2" &&
        run_git config "branch.$branch.remote" origin && run_git config "branch.$branch.merge" "refs/heads/$branch"
}

# clone_or_init FOLDER URL OPTION...: prints `empty` if the commits must come from the laptop.
clone_or_init() {
    local listed=1
    # Before git 2.8, ls-remote takes no `--`.
    [[ $2 != -* ]] || refuse "$2 is not an address" || return
    if [ -n "$may_fetch" ]; then
        seconds=$timeout remote_git ls-remote "$2" HEAD >/dev/null
        listed=$?
    fi
    if [ "$listed" -eq 0 ]; then
        # Large files come with the first run, which first checks that they can.
        GIT_LFS_SKIP_SMUDGE=1 remote_git clone -q -o origin -b "$branch" "${@:3}" -- "$2" "$1"
    else
        [ -n "$may_want" ] || return "$listed"
        init_clone "$1" "$2" && echo empty
    fi
}

# receive_pack REF BOUNDARY...: the boundaries are commits that come without their parents.
receive_pack() {
    local ref=$1 shallow boundary
    shift
    shallow=$(run_git rev-parse --git-dir)/shallow
    run_git index-pack --stdin --fix-thin >/dev/null || return
    for boundary; do
        grep -qx "$boundary" "$shallow" 2>/dev/null || echo "$boundary" >>"$shallow"
    done
    has_commit || refuse "the history of $commit has a gap" || return
    run_git update-ref "$ref" "$commit" || return
    run_git gc -q --auto >/dev/null 2>&1
    return 0
}

# The clone and its pins take their submodules' commits from one repository.
enter_submodule_store() {
    make_own_folder && { [ -d "$submodule_store" ] || git_init --bare --template= "$submodule_store"; } &&
        cd "$submodule_store" || return
}

missing_lfs_objects() {
    local folder id
    # `git lfs env` would say, but it also connects to the remote.
    folder=$(run_git config lfs.storage) || folder=lfs
    [[ $folder == /* ]] || folder=$(cd "$(run_git rev-parse --git-common-dir)" && pwd -P)/$folder
    folder+=/objects
    run_git lfs ls-files -l "$commit" | while read -r id _; do
        [ -f "$folder/${id:0:2}/${id:2:2}/$id" ] || printf 'want lfs %s %s\n' "$id" "$folder"
    done
}
