//! The whole terminal, redrawn in place, and given back as it was however ct ends.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use super::Ui;
use super::keyboard::{Key, Keyboard};
use crate::model::error::Result;
use crate::sink::Sink;

/// The alternate screen, no cursor, no line wrap, and marks around a paste; and back. They are spelt
/// out, since a signal handler writes the second.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";
const LEAVE: &str = "\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";

/// Those that would end or stop ct at once. Ctrl-C, TERM and HUP ask it to end, and so drop the screen.
const SUDDEN_SIGNALS: [libc::c_int; 8] = [
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGALRM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGXCPU,
    libc::SIGSEGV,
    libc::SIGTSTP,
];

static IS_ENTERED: AtomicBool = AtomicBool::new(false);
static FIRST_MODES: OnceLock<Termios> = OnceLock::new();

pub struct Screen<'a> {
    ui: &'a Ui,
    /// `None` if stdin is not a terminal.
    keyboard: Option<Keyboard>,
    shown_frame: Buffer,
}

impl<'a> Screen<'a> {
    /// The first frame enters it.
    pub fn new(ui: &'a Ui) -> Self {
        static GUARDS: Once = Once::new();
        GUARDS.call_once(guard_against_sudden_ends);
        Self {
            ui,
            keyboard: None,
            shown_frame: Buffer::default(),
        }
    }

    pub fn area(&self) -> Rect {
        let (rows, columns) = console::Term::stdout().size();
        Rect::new(0, 0, columns, rows)
    }

    /// The first key that is pressed within `patience`.
    pub fn key(&self, patience: Duration) -> Option<Key> {
        let Some(keyboard) = &self.keyboard else {
            std::thread::sleep(patience);
            return None;
        };
        keyboard.read(patience)
    }

    /// Writes over the last frame with no clearing first, which would flicker.
    pub fn draw(&mut self, frame: Buffer) -> Result<()> {
        if !IS_ENTERED.swap(true, Ordering::SeqCst) {
            self.keyboard = None;
            self.keyboard = Keyboard::take();
            self.shown_frame = Buffer::default();
            self.ui.output(ENTER.as_bytes())?;
        }
        if frame != self.shown_frame {
            let bytes = as_bytes(frame.clone()).map_err(anyhow::Error::from)?;
            self.ui.output(&bytes)?;
            self.shown_frame = frame;
        }
        Ok(())
    }

    /// Until the next frame.
    pub fn leave(&mut self) {
        self.keyboard = None;
        restore_terminal();
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}

/// Every cell is written, since a warning may have landed on the last frame.
fn as_bytes(mut frame: Buffer) -> io::Result<Vec<u8>> {
    if !console::colors_enabled() {
        for cell in &mut frame.content {
            cell.fg = Color::Reset;
            // It marks the chosen job.
            cell.modifier &= Modifier::REVERSED;
        }
    }
    let unknown = Buffer::filled(frame.area, Cell::new("\u{fffd}").set_bg(Color::Red).clone());
    let mut bytes = Vec::new();
    CrosstermBackend::new(&mut bytes).draw(unknown.diff(&frame).into_iter())?;
    Ok(bytes)
}

/// Makes only system calls, so a signal handler may call it.
extern "C" fn restore_terminal() {
    if !IS_ENTERED.swap(false, Ordering::SeqCst) {
        return;
    }
    let _ = rustix::io::write(rustix::stdio::stdout(), LEAVE.as_bytes());
    if let Some(modes) = FIRST_MODES.get() {
        let _ = tcsetattr(rustix::stdio::stdin(), OptionalActions::Flush, modes);
    }
}

extern "C" fn restore_and_obey(signal: libc::c_int) {
    restore_terminal();
    // SAFETY: both calls are async-signal-safe.
    unsafe {
        if signal == libc::SIGTSTP {
            libc::raise(libc::SIGSTOP);
        } else {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

fn guard_against_sudden_ends() {
    if let Ok(modes) = tcgetattr(io::stdin()) {
        let _ = FIRST_MODES.set(modes);
    }
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore_terminal();
        print_panic(panic);
    }));
    // SAFETY: the handlers make only async-signal-safe calls.
    unsafe {
        libc::atexit(restore_terminal);
        for signal in SUDDEN_SIGNALS {
            libc::signal(
                signal,
                restore_and_obey as extern "C" fn(libc::c_int) as libc::sighandler_t,
            );
        }
    }
}
