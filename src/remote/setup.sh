# shellcheck shell=bash disable=SC2154
# A folder of the right name may be another project. Ours has our remote or our first commit.
is_our_clone() (
    [ -e "$1/.git" ] && cd "$1" || exit
    [ "$(run_git config remote.origin.url)" = "$url" ] || run_git cat-file -e "$first_commit^{commit}"
)

make_clone() {
    if [[ $1 == *\$* ]]; then
        refuse "a variable in $1 is not set on the cluster"
    elif [ -e "$1/.git" ]; then
        is_our_clone "$1" 2>/dev/null || refuse "$1 is a clone of another repository"
    else
        # Before git 2.8, ls-remote takes no `--`.
        [[ $url != -* ]] || refuse "$url is not an address" || return
        seconds=$timeout remote_git ls-remote "$url" HEAD >/dev/null || return
        # Large files come with the first run, which first checks that they can.
        GIT_LFS_SKIP_SMUDGE=1 remote_git clone -q -o origin -b "$branch" -- "$url" "$1"
    fi
}
