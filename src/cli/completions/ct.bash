# shellcheck shell=bash
# Works in bash 3.2, which macOS has.
_ct() {
    local line=${COMP_LINE:0:COMP_POINT} words candidate
    # bash splits hpc1:4821 at its colon, so split the line again, and give back only the last part.
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=('')
    local current=${words[${#words[@]} - 1]}
    local kept=${current%"${current##*[:=]}"}
    COMPREPLY=()
    while IFS= read -r candidate; do
        case $candidate in
        *[:/]) COMPREPLY+=("${candidate#"$kept"}") ;;
        *) printf -v candidate %q "${candidate#"$kept"}" && COMPREPLY+=("${candidate//\\,/,} ") ;;
        esac
    done < <(ct complete-word -- "${words[@]}" 2>/dev/null)
}
complete -o nospace -F _ct ct
