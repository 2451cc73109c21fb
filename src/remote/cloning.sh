# shellcheck shell=bash disable=SC2154
# A folder of the right name may be another project. Ours has our remote or our first commit, $commit.
is_our_clone() (
    [ -e "$1/.git" ] && cd "$1" || exit
    # The file is read by name, which works in a clone that git will not enter.
    run_git config -f .git/config --get-regexp '^remote\..*\.url$' | cut -d' ' -f2- |
        sed -E 's|^(https?://)[^/]*@|\1|' | grep -qxF -e "$url" ||
        run_git cat-file -e "$commit^{commit}"
)

place_of_clone() { is_our_clone "$1" && cd -- "$1" && pwd -P; }

# The clones that ct has sent jobs from for a project of this name, wherever they are.
clones_in_journals() {
    local file
    find ~/.ct/journals -name '*.jsonl' 2>/dev/null | while IFS= read -r file; do
        head -n 2 "$file" | grep -qF -e "$1" || continue
        file=${file#~/.ct/journals}
        ! is_our_clone "${file%/*}" 2>/dev/null || printf '%s\n' "${file%/*}"
    done
}

is_usable() (cd "$1" && run_git rev-parse --git-dir >/dev/null)

# A clone that is being made has no folder to keep a turn in.
take_cloning_turn() {
    mkdir -p ~/.ct 2>/dev/null
    take_turn ~/.ct/cloning
}

make_clone() {
    if [[ $1 == *\$* ]]; then
        refuse "a variable in $1 is not set on the cluster"
    elif [ -e "$1/.git" ]; then
        is_usable "$1" || return
        is_our_clone "$1" 2>/dev/null || refuse "$1 is a clone of another repository"
    else
        clone_or_init "$1" "$url"
    fi
}
