# shellcheck shell=bash disable=SC2154
# The lab's programs, munge, accounting and sshd.

libraries=$(printf %s: "$debian"/{usr/,}lib/*-linux-gnu* "$debian"/usr/lib/*-linux-gnu*/slurm{-wlm,} "$debian"/usr/lib/mysql)
libraries=${libraries%:}
# Slurm binds to the address of the machine's name, so that name is made to mean loopback.
on_loopback=("LD_PRELOAD=$(echo "$debian"/usr/lib/*/libnss_wrapper.so)" "NSS_WRAPPER_HOSTS=$lab/hosts" NSS_WRAPPER_HOSTNAME=localhost)

is_listening() { (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# take_port VARIABLE: below the range that the system gives to clients.
next_port=$((12000 + RANDOM % 600 * 32))
take_port() {
    while is_listening $((++next_port)); do :; done
    printf -v "$1" %d "$next_port"
    echo "$next_port" >"$lab/ports/$1"
}

# start NAME [VARIABLE=VALUE]... PROGRAM...: in its own session, out of reach of Ctrl-C.
start() {
    setsid env -i "PATH=$lab/system" "LD_LIBRARY_PATH=$libraries" "${@:2}" </dev/null >"$lab/log/$1" 2>&1 &
    daemons+=($!)
}

# The lab's own folder is removed, so the log is kept beside the packages.
did_not_start() {
    tail -n 40 "$lab/log/$1"* >"$debian.log"
    lab_cannot_run "$1 did not start, as $debian.log says"
}

# await NAME CHECK...
await() {
    local until=$((SECONDS + 90))
    while ((SECONDS < until)); do
        ! "${@:2}" || return 0
        sleep 0.1
    done
    did_not_start "$1"
}

# wrap FOLDER PROGRAM [VARIABLE=VALUE]...: runs an unpacked program with its libraries.
wrap() {
    printf '#!/bin/sh\n%sexec %q "$@"\n' "$(printf '%q ' export "LD_LIBRARY_PATH=$libraries" "${@:3}");" "$2" >"$1/${2##*/}"
    chmod +x "$1/${2##*/}"
}

# system/ is this machine without Slurm, slurm/ has Slurm's commands, and tools/ has the other shells.
link_programs() {
    local program
    mkdir -p "$lab"/{log,ports,system,slurm,tools,empty}
    echo "127.0.0.1 localhost" >"$lab/hosts"
    echo "$libraries" >"$lab/libraries"
    cp -sn /usr/bin/* /bin/* "$lab/system/" 2>/dev/null || true
    for program in sacct sacctmgr salloc sbatch scancel scontrol sinfo squeue srun sstat; do
        rm -f "$lab/system/$program"
        ln -s "$debian/usr/bin/$program" "$lab/slurm/"
    done
    for program in srun salloc; do
        rm "$lab/slurm/$program"
        wrap "$lab/slurm" "$debian/usr/bin/$program" "${on_loopback[@]}"
    done
    for program in "$debian"/{usr/,}bin/{tcsh,zsh,fish,git-lfs,ssh-keygen,ssh-agent,ssh-add}; do
        [ ! -f "$program" ] || wrap "$lab/tools" "$program"
    done
    # Links, since a login shell is told that it is one by its name, which a script would lose.
    mkdir "$lab/shells"
    for program in "$debian"/{usr/,}bin/{tcsh,zsh,fish} "$(command -v bash)"; do
        [ ! -f "$program" ] || ln -sf "$program" "$lab/shells/"
    done
    # ssh ignores $HOME, and must not read the real user's files.
    rm -f "$lab/system"/{ssh,scp,git,git-lfs}
    wrap "$lab/system" "$debian/usr/bin/scp"
    ln -s "$(command -v git)" "$lab/system/"
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nLD_LIBRARY_PATH=%q exec %q -F "$HOME/.ssh/config" "$@"\n' "$libraries" "$debian/usr/bin/ssh" >"$lab/system/ssh"
    chmod +x "$lab/system/ssh"
}

start_munge() {
    (umask 077 && head -c 128 /dev/urandom >"$lab/munge.key")
    start munge "$debian/usr/sbin/munged" -F -f --socket="$lab/munge" --key-file="$lab/munge.key" \
        --pid-file="$lab/munge.pid" --seed-file="$lab/munge.seed" --origin=127.0.0.1
    await munge test -S "$lab/munge"
}

start_accounting() {
    take_port database
    take_port accounting
    mkdir "$lab/database" "$lab/accounting"
    # slurmdbd needs the system tables, for its stored procedures.
    LD_LIBRARY_PATH=$libraries "$debian/usr/bin/mariadb-install-db" --no-defaults --basedir="$debian/usr" \
        --datadir="$lab/database" --force --skip-test-db --innodb-log-file-size=8M >"$lab/log/database-install" 2>&1 ||
        did_not_start database
    # If slurmdbd has to create it, its second try to connect gets no results from newer libmariadb.
    mkdir "$lab/database/slurm_acct_db"
    start database "$debian/usr/sbin/mariadbd" --no-defaults --basedir="$debian/usr" --datadir="$lab/database" \
        --user="$user" --bind-address=127.0.0.1 --port="$database" --socket="$lab/database/socket" \
        --skip-grant-tables --innodb-flush-log-at-trx-commit=0 --innodb-log-file-size=8M
    await database is_listening "$database"
    (umask 077 && cat >"$lab/accounting/slurmdbd.conf") <<EOF
AuthType=auth/munge
AuthInfo=socket=$lab/munge
DbdHost=localhost
DbdPort=$accounting
CommunicationParameters=NoInAddrAny
SlurmUser=$user
PidFile=$lab/accounting/pid
PluginDir=$plugins
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=$database
EOF
    start accounting "${on_loopback[@]}" "SLURM_CONF=$lab/accounting/slurm.conf" "$debian/usr/sbin/slurmdbd" -D
    await accounting is_listening "$accounting"
}

# One sshd serves every account; `enter` plays the one that the client names. The strict port
# forwards nothing and allows few sessions.
start_sshd() {
    local key helper
    take_port ssh
    take_port strict_ssh
    take_port single_ssh
    take_port password_ssh
    take_port closed
    for key in host key; do "$lab/tools/ssh-keygen" -q -t ed25519 -N '' -f "$lab/$key"; done
    "$lab/tools/ssh-keygen" -q -t ed25519 -a 1 -N 123456 -f "$lab/locked_key"
    cat "$lab/key.pub" "$lab/locked_key.pub" >"$lab/authorized_keys"
    echo "lab $(cat "$lab/host.pub")" >"$lab/known_hosts"
    cp "$here/enter" "$lab/"
    # As root, sshd insists on this empty folder.
    [ "$(id -u)" -ne 0 ] || mkdir -p /run/sshd
    {
        for helper in Session Auth; do
            [ ! -e "$debian/usr/lib/openssh/sshd-${helper,}" ] || echo "Sshd${helper}Path $debian/usr/lib/openssh/sshd-${helper,}"
        done
        [ ! -e "$debian/usr/lib/openssh/sshd-session" ] || echo "PerSourcePenalties no"
        cat <<EOF
ListenAddress 127.0.0.1:$ssh
ListenAddress 127.0.0.1:$strict_ssh
ListenAddress 127.0.0.1:$single_ssh
ListenAddress 127.0.0.1:$password_ssh
HostKey $lab/host
AuthorizedKeysFile $lab/authorized_keys
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PrintMotd no
PrintLastLog no
MaxStartups 100
AcceptEnv LAB_ACCOUNT
SetEnv HOME=$lab/empty LD_LIBRARY_PATH=$libraries
ForceCommand exec $lab/enter
Match LocalPort $strict_ssh
    AllowTcpForwarding no
    MaxSessions 4
Match LocalPort $single_ssh
    MaxSessions 1
Match LocalPort $password_ssh
    AuthenticationMethods password
EOF
    } >"$lab/sshd_config"
    start sshd "${as_sshd[@]}" "$debian/usr/sbin/sshd" -D -e -f "$lab/sshd_config"
    await sshd is_listening "$ssh"
}

plugins=$(dirname "$(find "$debian/usr/lib" -name auth_munge.so)")
as_sshd=()
# As root, sshd also insists on a user named sshd, so it is shown a user list that has one.
if [ "$(id -u)" -eq 0 ] && ! getent passwd sshd >/dev/null; then
    { getent passwd root && echo 'sshd:*:65534:65534::/run/sshd:/bin/false'; } >"$lab/passwd"
    as_sshd=("${on_loopback[0]}" "NSS_WRAPPER_PASSWD=$lab/passwd" NSS_WRAPPER_GROUP=/etc/group)
fi
