# shellcheck shell=bash disable=SC2154
# list PATH...: a row in $stat_format for each file at or below the paths.
# Links are followed, since results often lie behind one. Those in a pin lead to .venv and the like,
# and are followed only by name.
list() {
    local path roots=()
    local links=-L
    [[ $PWD != */.ct/pins/* ]] || links=-H
    for path; do
        [[ $path == /* ]] || path=./$path
        [ ! -e "$path" ] || roots+=("$path")
    done
    [ ${#roots[@]} -gt 0 ] || return 0
    LC_ALL=C find "$links" "${roots[@]}" \( -name .git -o -name .ct -o -name .ct-partial \) -prune -o \
        -type f -exec stat -L "${stat_format[@]}" {} +
}

# with_matches COMMAND EXACT GLOBBED...: a name with brackets is more often meant as it is than as a glob.
with_matches() {
    if [ -e "$2" ]; then "$1" "$2"; else "$1" "${@:3}"; fi
}

# What a job wrote, and so neither a link nor a tracked file.
has_own_files() {
    local path
    [ -e "$1" ] || return
    git --literal-pathspecs ls-files -z -o -- "$@" 2>/dev/null | {
        while IFS= read -r -d '' path; do [ -L "$path" ] || exit 0; done
        exit 1
    }
}

pins_with_matches() {
    local pin start=$PWD
    for pin in .ct/pins/*/; do
        cd "$start/$pin" 2>/dev/null || continue
        ! find_all has_own_files || echo "${PWD##*/}"
    done
}
