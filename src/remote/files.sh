# shellcheck shell=bash disable=SC2154
# list PATH...: `SIZE MTIME PATH` and a separator for each file at or below the paths.
# Links are followed, since results often lie behind one. Those in a pin lead to .venv and the like,
# and are followed only by name.
list() {
    local path roots=() format=(-c "%s %.9Y %n$separator")
    stat -c %s / >/dev/null 2>&1 || format=(-f "%z %Fm %N$separator")
    local links=-L
    [[ $PWD != */.ct/pins/* ]] || links=-H
    for path; do
        [[ $path == /* ]] || path=./$path
        [ ! -e "$path" ] || roots+=("$path")
    done
    [ ${#roots[@]} -gt 0 ] || return 0
    LC_ALL=C find "$links" "${roots[@]}" \( -name .git -o -name .ct -o -name .ct-partial \) -prune -o \
        -type f -exec stat -L "${format[@]}" {} +
}
