# shellcheck shell=bash
# For scripts that play a person in the lab.

# become FOLDER CT: makes a person, and moves this shell onto their laptop, with an agent and that ct.
become() {
    "$(dirname "${BASH_SOURCE[0]}")/person" "$1"
    mkdir "$1/laptop/bin"
    ln -s "$2" "$1/laptop/bin/ct"
    unset "${!CT_S@}" CT_CONFIG "${!GIT_@}" "${!XDG_@}"
    export HOME=$1/laptop PATH=$1/laptop/bin:$CT_LAB/tools:$CT_LAB/system
    cd "$HOME" || exit
    eval "$(ssh-agent -s -a "$1/agent")" >/dev/null
    # An agent hides its environment from an ordinary user, so the lab is told its id.
    echo "$SSH_AGENT_PID" >>"$CT_LAB/agents"
    ssh-add -q "$CT_LAB/key"
}

# start_project HOST...: ~/demo, pushed to the forge, with a folder in slurm/ for each host.
start_project() {
    local host
    ssh -T forge git init -q --bare -b main demo.git
    git init -q demo
    cd demo || exit
    for host; do mkdir -p "slurm/$host"; done
    cat >train.sh <<'EOF'
for epoch in 1 2 3; do
    echo "epoch $epoch on $SLURMD_NODENAME, loss 0.$((9 - epoch * 2))"
    sleep 1
done
EOF
    git add -A
    git commit -qm 'Add training'
    git remote add origin forge:demo.git
    git push -qu origin main
}

# write_job HOST NAME [DIRECTIVE]...
write_job() {
    printf '%s\n' '#!/bin/bash' "#SBATCH --job-name=$2 --time=10:00 --output=logs/%x-%j.out ${*:3}" \
        'sh train.sh' >"slurm/$1/$2.sbatch"
}
