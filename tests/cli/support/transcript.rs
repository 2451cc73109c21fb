//! A session with ct, written down twice: in a pipe, and on a terminal of 80 columns.

use std::fmt::Write;

use super::World;

/// What differs from run to run, and what a snapshot shows in its place.
const FILTERS: [(&str, &str); 7] = [
    (r"\(\d+d ago\)", "(9999d ago)"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "YYYY-MM-DDThh:mm:ssZ"),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d", "YYYY-MM-DD hh:mm"),
    (r"\d{8}-\d{6}\.\d{3}", "YYYYMMDD-hhmmss.fff"),
    (r"\b3h(\d\dm)? ago", "3h ago"),
    (r"@[0-9a-f]{7}\b", "@0000000"),
    (r"\b20h\d\dm", "20h59m"),
];

struct Side {
    world: World,
    text: String,
}

pub struct Transcript {
    pipe: Side,
    terminal: Side,
}

impl Transcript {
    /// Each side has a world of its own, since commands change it.
    pub fn new(make_world: fn() -> World) -> Self {
        let side = || Side {
            world: make_world(),
            text: String::new(),
        };
        Self {
            pipe: side(),
            terminal: side(),
        }
    }

    /// Does the same to both worlds.
    pub fn prepare(self, change: impl Fn(&World) -> &World) -> Self {
        change(&self.pipe.world);
        change(&self.terminal.world);
        self
    }

    pub fn ct(self, args: &str) -> Self {
        self.answering(args, &[])
    }

    /// On the terminal, each prompt gets its keys.
    pub fn answering(mut self, args: &str, answers: &[(&str, &str)]) -> Self {
        let mut terminal = self.terminal.world.terminal(args);
        for (prompt, keys) in answers {
            terminal.answer(prompt, keys);
        }
        let (screen, status) = terminal.last_screen();
        writeln!(
            self.terminal.text,
            "$ ct {args}\n{screen}\n[status {status}]\n"
        )
        .unwrap();
        self.in_pipe(args)
    }

    /// For JSON, and for lines whose width depends on the temporary folder.
    pub fn in_pipe(mut self, args: &str) -> Self {
        let outcome = self.pipe.world.ct(args);
        let text = &mut self.pipe.text;
        writeln!(text, "$ ct {args}").unwrap();
        for (name, output) in [("stdout", &outcome.stdout), ("stderr", &outcome.stderr)] {
            if !output.is_empty() {
                writeln!(text, "[{name}]\n{}", output.trim_end()).unwrap();
            }
        }
        writeln!(text, "[status {}]\n", outcome.status).unwrap();
        self
    }

    /// Compares with `snapshots/NAME.pipe.snap` and `snapshots/NAME.terminal.snap`.
    #[track_caller]
    pub fn matches(self, name: &str) {
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("../snapshots");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.set_filters(FILTERS);
        let _bound = settings.bind_to_scope();
        for (kind, side) in [("pipe", self.pipe), ("terminal", self.terminal)] {
            let text = side
                .text
                .replace(side.world.root.to_str().unwrap(), "/world");
            if !text.is_empty() {
                insta::assert_snapshot!(format!("{name}.{kind}"), text);
            }
        }
    }
}
