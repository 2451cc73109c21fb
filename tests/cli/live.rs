//! The live screen, notifications, and the commands that need fewer words.

use crate::support::{World, until};

#[test]
fn screens() {
    let world = World::busy();
    world
        .write(
            "gpu1/job_7301.out",
            "epoch 1\n\x1b[2J\x1b[Hepoch 2\n10%\r20%",
        )
        .write("gpu1/job_7301.err", "a warning\n");
    // A clock that shows no seconds stands still.
    for host in ["hpc1", "gpu1"] {
        let path = format!("{host}/replay/squeue-mine");
        let queue = world.read(&path).replace("RUNNING<S>0:", "RUNNING<S>5:00:");
        world.write(&path, queue);
    }
    let queue = world.read("hpc1/replay/squeue-mine");
    let task = queue.lines().find(|row| row.contains("4823_1<S>")).unwrap();
    let second_task = task.replace("4823_1<S>", "4823_0<S>");
    world.append("hpc1/replay/squeue-mine", &format!("{second_task}\n"));
    let mut terminal = world.terminal("st -w --interval 1000");
    terminal.shows("hpc1:4821");
    let mut screens = String::new();
    for (keys, text) in [
        ("", "gpu1:7303"),
        ("jjj\r", "PENDING: QOS"),
        ("\x1b[B\x1b[B", "20%"),
        ("e", "a warning"),
        ("x", "[y/n]"),
        ("n?", "fold or unfold"),
        ("?gjj ", "2 jobs"),
        ("/half\r", "only \"half\""),
        ("/\x1b", "hpc1:4821"),
        ("a", "FAILED"),
    ] {
        // A log's text is drawn a moment before its title stops saying "reading".
        let is_settled = |frame: &str| frame.contains(text) && !frame.contains("; reading");
        let frame = terminal.press(keys).whole_frame(text, is_settled);
        screens += &format!("-- {keys:?}\n{frame}\n");
    }
    let filters = vec![
        (r"\d\d:\d\d:\d\d", "hh:mm:ss"),
        (r"\d+h(\d\dm)? ago", "3h ago"),
        (r"20h\d\dm", "20h59m"),
    ];
    insta::with_settings!({filters => filters, prepend_module_to_snapshot => false, omit_expression => true}, { insta::assert_snapshot!("live", screens) });
}

#[test]
fn old_rows_stay_and_keys_answer_while_a_host_hangs() {
    let world = World::busy();
    let mut terminal = world.terminal("st -w --interval 0.2");
    terminal.shows("gpu1:7303");
    world.write("gpu1/.down", "Connection timed out");
    terminal.shows("gpu1: rows are ").shows("old) gpu01");
    world.wrap("hpc1", "squeue", "touch ~/asked; exec sleep 20");
    until("the call that hangs", || world.path("hpc1/asked").exists());
    terminal
        .press("?")
        .shows("fold or unfold")
        .press("?")
        .resize(8, 60)
        .shows("more below")
        .press("G")
        .shows("gpu1:7303");
    terminal.press("q").exits(0);
    assert!(terminal.echoes());
    until("the last table", || {
        terminal.screen().contains("gpu1: rows are") && !terminal.screen().contains("quit")
    });
    assert!(!terminal.raw().contains("\x1b[2J"));
}

#[test]
fn the_terminal_is_given_back_after_any_signal() {
    let world = World::busy();
    world.set("NO_COLOR", "1");
    for signal in ["INT", "TERM", "HUP", "QUIT", "USR1", "ABRT"] {
        let mut terminal = world.terminal("st -w");
        terminal.shows("gpu1:7303");
        world.sh(&format!("kill -{signal} {}", terminal.id())).ok();
        until(signal, || {
            terminal.raw().contains("\x1b[?25h\x1b[?1049l") && terminal.echoes()
        });
        assert!(!terminal.raw().contains("\x1b[32m"));
    }
}

#[test]
fn a_paste_presses_no_key_and_ctrl_c_leaves() {
    let world = World::busy();
    let mut terminal = world.terminal("st -w");
    terminal.shows("gpu1:7303");
    terminal.press("\x1b[200~xy").press("xy\x1b[201~?");
    terminal.shows("fold or unfold").press("\x03").exits(130);
    assert!(terminal.echoes());
    assert!(!world.read("hpc1/calls").contains("scancel"));
}

#[test]
fn a_log_scrolls_back_and_goes_on_and_asks_slurm_nothing() {
    let world = World::busy();
    world.write(
        "hpc1/slurm-4821.out",
        (1..=100)
            .map(|line| format!("line {line}.\n"))
            .collect::<String>(),
    );
    let mut terminal = world.terminal("st -w hpc1 --interval 1000");
    terminal.shows("hpc1:4821");
    let calls = world.read("hpc1/calls");
    terminal
        .press("\r")
        .shows("line 100.")
        .press("uuu")
        .shows("line 70.")
        .hides("line 100.");
    world.append("hpc1/slurm-4821.out", "line 101.\n");
    terminal.press("ddddd").shows("line 101.");
    assert_eq!(world.read("hpc1/calls"), calls);
    terminal
        .press("i")
        .shows("partition  batch")
        .press("xn")
        .press("xy")
        .shows("was not cancelled")
        .press("q")
        .exits(0);
    assert_eq!(world.read("hpc1/calls").matches("scancel").count(), 1);
}

#[test]
fn an_end_rings_and_notifies_once_for_a_whole_array() {
    let world = World::busy();
    let config = "laptop/.config/ct/config.toml";
    world.write(
        config,
        format!(
            "notify = 'sleep 0.3; echo \"$CT_JOB $CT_JOB_NAME $CT_JOB_STATE\" >>~/told'\n{}",
            world.read(config)
        ),
    );
    let mut terminal = world.terminal("wait hpc1:4823 hpc1:4822");
    terminal.expect("running");
    world.wrap(
        "hpc1",
        "squeue",
        r#"real "$@" | sed 's/RUNNING/COMPLETED/; s/PENDING/TIMEOUT/; s/sweep/$(touch hit)/'"#,
    );
    terminal.exits(1);
    assert_eq!(
        world.read("laptop/told"),
        "hpc1:4823 $(touch hit) TIMEOUT\n"
    );
    assert_eq!(terminal.raw().matches('\x07').count(), 1);
}

#[test]
fn sh_all_marks_each_line_and_fails_if_any_host_does() {
    let world = World::new();
    world
        .append("hpc1/.profile", "echo Welcome\n")
        .write("hpc1/demo/here", "a\nb");
    let outcome = world
        .ct("sh all -- cat here")
        .exits(1)
        .prints_only("hpc1: a\nhpc1: b\n");
    outcome
        .says("gpu1: cat: ")
        .says("gpu1: the command ended with status 1");
    world.ct("sh all").exits(2);
}
