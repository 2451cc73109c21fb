# shellcheck shell=bash disable=SC2154
# A token's name in $receipts can be taken once. A sender takes it as a file, which then gets
# sbatch's reply. Recovery takes it as a link, which needs no second write to mean "never sent".

fence() {
    local token
    mkdir -p "$receipts"
    for token; do
        [ -f "$receipts/$token" ] || [ -L "$receipts/$token" ] || ln -s void "$receipts/$token"
    done
}

# Status 0 with the reply so far if a sender has the token, 1 if none ever will, 2 if not known.
read_receipt() {
    [ ! -L "$receipts/$1" ] || return 1
    [ -f "$receipts/$1" ] || return 2
    cat "$receipts/$1"
    return 0
}

# recover SECONDS TOKEN...: waits that long, in all, for senders that are still inside sbatch.
recover() {
    local token until=$((SECONDS + $1))
    shift
    long_section $((timeout * 4)) fence fence "$@"
    for token; do
        while [ -f "$receipts/$token" ] && [ ! -s "$receipts/$token" ] && ((SECONDS < until)); do
            sleep 0.2
        done
        section "receipt $token" read_receipt "$token"
    done
}

prune_receipts() {
    find "$receipts" "$journals/claims" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -f {} +
    [ ! -d ~/.ct/ends ] || find ~/.ct/ends -type f -mtime +365 -exec rm -f {} +
}
