//! ct on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcgetwinsize, tcsetwinsize};

use super::until;

/// Sets the process up as a login would, even when the tests themselves run under nohup.
fn take_terminal() -> std::io::Result<()> {
    // SAFETY: the default action runs no code of this program.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
    Ok(())
}

pub struct Terminal {
    child: Child,
    keyboard: File,
    device: File,
    output: Arc<Mutex<Vec<u8>>>,
    seen: usize,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        fcntl_setfd(&keyboard, FdFlags::CLOEXEC).unwrap();
        grantpt(&keyboard)
            .and_then(|()| unlockpt(&keyboard))
            .unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device = File::from(
            rustix::fs::open(
                ptsname(&keyboard, Vec::new()).unwrap(),
                flags,
                Mode::empty(),
            )
            .unwrap(),
        );
        tcsetwinsize(
            &device,
            Winsize {
                ws_row: 24,
                ws_col: 80,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let copy = || device.try_clone().unwrap();
        command
            .stdin(copy())
            .stdout(copy())
            .stderr(copy())
            .env("TERM", "xterm");
        // SAFETY: it makes plain system calls only.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
        let (output, mut screen) = (
            Arc::new(Mutex::new(Vec::new())),
            keyboard.try_clone().unwrap(),
        );
        let shared = Arc::clone(&output);
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                shared.lock().unwrap().extend_from_slice(&buffer[..count]);
            }
        });
        Self {
            child,
            keyboard,
            device,
            output,
            seen: 0,
        }
    }

    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned()
    }

    pub fn text(&self) -> String {
        console::strip_ansi_codes(&self.raw()).into_owned()
    }

    /// What a person sees once ct has ended: each line as it was left, and the exit status.
    pub fn last_screen(&mut self) -> (String, i32) {
        const END: &str = "\x1b]0;end\x07";
        until("ct to end", || self.child.try_wait().unwrap().is_some());
        self.device.write_all(END.as_bytes()).unwrap();
        until("the last output", || self.raw().ends_with(END));
        let mut emulator = vt100::Parser::new(200.try_into().unwrap(), 80.try_into().unwrap(), 0);
        emulator.process(self.raw().as_bytes());
        let rows: Vec<_> = emulator
            .screen()
            .rows(0, 80)
            .map(|row| row.trim_end().to_owned())
            .collect();
        (
            rows.join("\n").trim_end().to_owned(),
            self.child.wait().unwrap().code().unwrap(),
        )
    }

    /// What a person sees now.
    pub fn screen(&self) -> String {
        text_of(&self.emulate(&self.raw()))
    }

    /// Waits for a frame of the live screen that is wanted and has arrived to its last cell.
    #[track_caller]
    pub fn whole_frame(&self, what: &str, is_wanted: impl Fn(&str) -> bool) -> String {
        let mut frame = String::new();
        until(what, || {
            let output = self.raw();
            let screen = self.emulate(&output);
            let (rows, columns) = screen.size();
            let (row, column) = screen.cursor_position();
            let has_row_ended = column + 1 >= columns.get();
            frame = text_of(&screen);
            row + 1 == rows.get() && has_row_ended && is_wanted(&frame)
        });
        frame
    }

    fn emulate(&self, output: &str) -> vt100::Screen {
        let size = tcgetwinsize(&self.device).unwrap();
        let mut emulator = vt100::Parser::new(
            size.ws_row.try_into().unwrap(),
            size.ws_col.try_into().unwrap(),
            0,
        );
        emulator.process(output.as_bytes());
        emulator.screen().clone()
    }

    /// Waits until `text` is on the screen.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        until(text, || self.screen().contains(text));
        self
    }

    #[track_caller]
    pub fn hides(&mut self, text: &str) -> &mut Self {
        until(&format!("no {text}"), || !self.screen().contains(text));
        self
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for `text` to appear after what was last expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let (mut end, mut ended_at) = (None, None);
        until(text, || {
            if self.child.try_wait().unwrap().is_some() {
                assert!(
                    ended_at
                        .get_or_insert_with(Instant::now)
                        .elapsed()
                        .as_secs()
                        < 3,
                    "ct ended without {text:?}"
                );
            }
            end = self
                .text()
                .get(self.seen..)
                .and_then(|rest| rest.find(text))
                .map(|start| self.seen + start + text.len());
            end.is_some()
        });
        self.seen = end.unwrap();
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Presses keys once a prompt has the terminal, which it has only while it waits for one.
    #[track_caller]
    pub fn answer(&mut self, prompt: &str, keys: &str) -> &mut Self {
        self.expect(prompt);
        until("the prompt to read", || !self.echoes());
        self.press(keys)
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&self.device)
            .unwrap()
            .local_modes
            .contains(LocalModes::ECHO)
    }

    pub fn resize(&mut self, rows: u16, columns: u16) -> &mut Self {
        tcsetwinsize(
            &self.device,
            Winsize {
                ws_row: rows,
                ws_col: columns,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        self
    }

    #[track_caller]
    pub fn exits(&mut self, status: i32) -> &mut Self {
        until("ct to end", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(status));
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("-- the terminal\n{}", self.text());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text_of(screen: &vt100::Screen) -> String {
    let rows: Vec<_> = screen
        .rows(0, u16::MAX)
        .map(|row| row.trim_end().to_owned())
        .collect();
    rows.join("\n")
}
