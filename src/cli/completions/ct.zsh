#compdef ct
_ct() {
    local -a found
    if [[ $PREFIX == '~'* ]]; then
        _files
        return
    fi
    found=(${(f)"$(ct complete-word -- "${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
    compadd -S '' -- ${(M)found:#*[:/]}
    compadd -- ${found:#*[:/]}
}
# Loaded from $fpath, this file is the body of _ct; given to eval, it has to register it.
if [[ $funcstack[1] == _ct ]]; then _ct "$@"; else compdef _ct ct; fi
