# shellcheck shell=bash
# Runs on a job's node with PORT and TAG: joins stdin and stdout to the node's own loopback.
# Whichever direction ends takes the other with it, or the step would stay.
{ exec 3<>"/dev/tcp/127.0.0.1/$1" || exec 3<>"/dev/tcp/::1/$1" || exec 3<>"/dev/tcp/$HOSTNAME/$1"; } 2>/dev/null || exit 1
echo "$2"
cat <&3 &
reader=$!
{
    cat >&3
    sleep 1
    kill "$reader"
} <&0 >/dev/null 2>&1 &
wait "$reader"
kill $! 2>/dev/null
exit 0
