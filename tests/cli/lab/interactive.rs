//! Shells in jobs and allocations, and tunnels.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{World, until};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_shell_opens_on_a_host_and_in_a_busy_job() {
    let world = World::lab("gpu1");
    world
        .terminal("sh gpu1")
        .expect("maintenance")
        .press("echo in $cwd:t; exit 3\r")
        .expect("in demo")
        .exits(3);
    // Before Slurm 22.05, two steps can share CPUs but not a GPU.
    let step = if world.slurm_year() < 22 {
        "srun --gres=none"
    } else {
        "srun"
    };
    let job = world
        .job(
            "gpu1/a",
            &format!("#SBATCH -a 4 --gres=gpu:v100:1 --hold\n{step} sleep 100"),
        )
        .push()
        .submit("all");
    world.ct("sh last true").exits(1).says("not running");
    world.control("release", &job);
    world.until_state(&job, "RUNNING");
    world
        .ct(&format!(
            "sh {job}_4 -- echo '$SLURMD_NODENAME $CUDA_VISIBLE_DEVICES;' cat code.txt"
        ))
        .ok()
        .prints_only("gpu02 0\none\n");
    world
        .terminal("sh last")
        .expect("maintenance")
        .press("echo on $SLURMD_NODENAME; exit\r")
        .expect("on gpu02")
        .exits(0);
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn an_allocation_is_released_on_exit_and_on_a_dropped_link() {
    let world = World::lab("hpc1");
    let is_released = || {
        world
            .queue("hpc1", "%T")
            .iter()
            .all(|state| state != "RUNNING")
    };
    let mut terminal = world.terminal("sh hpc1 --alloc --time 5 --sbatch=-pdebug");
    terminal
        .expect("Granted")
        .press("echo on $SLURMD_NODENAME $(srun echo nested); exit\r")
        .expect("on node1 nested")
        .exits(0);
    until("the release", is_released);
    let mut terminal = world.terminal("sh hpc1 --alloc");
    terminal
        .expect("Granted")
        .press("echo $((6 * 7))\r")
        .expect("42\r");
    world.ct("login --close").ok();
    until("the release", is_released);
    let mut scripted = world.spawn("sh hpc1 --alloc -- 'echo started; sleep 200'");
    until("the command", || world.read("laptop/out") == "started\n");
    world.sh(&format!("kill {}", scripted.id())).ok();
    assert_eq!(scripted.wait().unwrap().code(), Some(130));
    until("the release", is_released);
    world.ct("sh hpc1 --alloc -- exit 4").exits(4);
}

/// Answers each connection with what it sent, once `together` of them are open.
pub fn echo_server(together: usize) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let barrier = std::sync::Arc::new(std::sync::Barrier::new(together));
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let barrier = barrier.clone();
            std::thread::spawn(move || {
                let mut request = vec![0; 100_000];
                if client.read_exact(&mut request).is_ok() {
                    barrier.wait();
                    client.write_all(&request).unwrap();
                }
            });
        }
    });
    port
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_tunnel_waits_for_its_job_and_serves_parallel_connections() {
    // strict1 forwards nothing and has four sessions, so its connections go through srun and must queue.
    for (host, together) in [("gpu1", 14), ("strict1", 2)] {
        let world = World::lab(host);
        let job = world
            .job(
                &format!("{host}/a"),
                "#SBATCH --hold\nuntil [ -e done ]; do sleep 0.2; done",
            )
            .push()
            .submit("all");
        let mut tunnel = world.spawn(&format!("tunnel last 0:{}", echo_server(together)));
        until("the wait", || {
            world.read("laptop/err").contains("waiting for")
        });
        world.control("release", &job);
        until("the URL", || world.read("laptop/out").ends_with("/\n"));
        let address = world
            .read("laptop/out")
            .replace("http://", "")
            .replace("/\n", "");
        assert!(address.starts_with("127.0.0.1:"));
        std::thread::scope(|threads| {
            for number in 0..14 {
                let mut connection = TcpStream::connect(&address).unwrap();
                threads.spawn(move || {
                    let (request, mut reply): (Vec<u8>, _) = (
                        (0..=255).cycle().skip(number).take(100_000).collect(),
                        Vec::new(),
                    );
                    connection
                        .set_read_timeout(Some(std::time::Duration::from_secs(90)))
                        .unwrap();
                    connection
                        .write_all(&request)
                        .and_then(|()| connection.read_to_end(&mut reply))
                        .unwrap();
                    assert!(reply == request, "{host}: got {} bytes", reply.len());
                });
            }
        });
        until("the relays to end", || {
            world
                .on(
                    host,
                    &format!("squeue -h -s -j {} | grep bash", World::id(&job)),
                )
                .stdout
                .is_empty()
        });
        world.write(&format!("{host}/demo/done"), "");
        assert!(tunnel.wait().unwrap().success());
    }
}
