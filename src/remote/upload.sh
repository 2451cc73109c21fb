# shellcheck shell=bash
# Files are unpacked in stages, which git ignores, and get their real names only once all are whole.
# The input is a list of stages that ends with an empty one, and then a tar archive.

shopt -s dotglob nullglob

# merge FROM TO: one mv for each folder that both sides have.
merge() {
    local entry whole=()
    for entry in "$1"/*; do
        if [ -d "$entry" ] && [ -d "$2/${entry##*/}" ]; then
            merge "$entry" "$2/${entry##*/}" || return
        else
            whole+=("$entry")
        fi
    done
    # shellcheck disable=SC2016
    [ ${#whole[@]} -eq 0 ] || printf '%s\0' "${whole[@]}" | xargs -0 sh -c 'mv -f -- "$@" "$0"/' "$2"
}

# A stage is FOLDER/.ct-partial/NAME. One that is a day old was left by a node that crashed.
remove_stages() {
    local stage others
    printf '%s\0' "${stages[@]}" "${stages[0]}.whole" | xargs -0 rm -rf --
    for stage in "${stages[@]}"; do
        others=("${stage%/*}"/*)
        if [ ${#others[@]} -le 1 ]; then
            printf '%s\0' "${stage%/*}"
        else
            find "${stage%/*}" -mindepth 1 -maxdepth 1 ! -name .gitignore -mtime +0 -print0
        fi
    done | xargs -0 rm -rf --
}

unpack() {
    local stage
    printf '%s\0' "${stages[@]}" | xargs -0 mkdir -p -- || return
    for stage in "${stages[@]}"; do echo '*' >"${stage%/*}/.gitignore" || return; done
    TAR_OPTIONS='' LC_ALL=C tar --no-same-permissions -xof - -C / && [ -e "${stages[0]}.whole" ] || return
    for stage in "${stages[@]}"; do merge "$stage" "${stage%/*/*}" || return; done
}

upload() {
    local stage stages=() ended
    while IFS= read -r -d '' stage && [ -n "$stage" ]; do stages+=("$stage"); done
    [ ${#stages[@]} -gt 0 ] || return 1
    trap '' HUP PIPE
    unpack
    ended=$?
    remove_stages 2>/dev/null
    return "$ended"
}
