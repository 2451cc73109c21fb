//! The whole terminal, redrawn in place, and given back as it was however ct ends.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::Duration;

use console::{Style, Term};
use itertools::Itertools;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use super::Ui;
use super::keyboard::Keyboard;
use crate::model::error::Result;
use crate::sink::Sink;

/// The alternate screen, no cursor, no line wrap, and marks around a paste; and back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";
const LEAVE: &str = "\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";
const TO_TOP_LEFT: &str = "\x1b[H";
const ERASE_LINE: &str = "\x1b[K";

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
    shown_frame: String,
}

impl<'a> Screen<'a> {
    /// The first frame enters it.
    pub fn new(ui: &'a Ui) -> Self {
        static GUARDS: Once = Once::new();
        GUARDS.call_once(guard_against_sudden_ends);
        Self {
            ui,
            keyboard: None,
            shown_frame: String::new(),
        }
    }

    pub fn area(&self) -> Rect {
        let (rows, columns) = Term::stdout().size();
        Rect::new(0, 0, columns, rows)
    }

    /// What has been typed, or else what is typed first within `patience`.
    pub fn keys(&self, patience: Duration) -> Vec<u8> {
        let Some(keyboard) = &self.keyboard else {
            std::thread::sleep(patience);
            return Vec::new();
        };
        keyboard.read(patience)
    }

    /// Writes over the last frame with no clearing first, which would flicker.
    pub fn draw(&mut self, buffer: &Buffer) -> Result<()> {
        if !IS_ENTERED.swap(true, Ordering::SeqCst) {
            self.keyboard = None;
            self.keyboard = Keyboard::take();
            self.shown_frame.clear();
            self.ui.output(ENTER.as_bytes())?;
        }
        let rows = buffer.content.chunks(buffer.area.width.max(1).into());
        let frame = format!("{TO_TOP_LEFT}{}", rows.map(row_as_text).join("\r\n"));
        if frame != self.shown_frame {
            self.ui.output(frame.as_bytes())?;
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

fn row_as_text(cells: &[Cell]) -> String {
    let used = cells
        .iter()
        .rposition(|cell| *cell != Cell::EMPTY)
        .map_or(0, |last| last + 1);
    let mut visible = Vec::new();
    let mut column = 0;
    while column < used {
        visible.push(&cells[column]);
        // A wide character covers the cell after it.
        column += console::measure_text_width(cells[column].symbol()).max(1);
    }
    let mut text = String::new();
    for stretch in visible.chunk_by(|a, b| a.style() == b.style()) {
        text += &style_of(stretch[0])
            .apply_to(stretch.iter().map(|cell| cell.symbol()).join(""))
            .to_string();
    }
    // Erasing from the last column would take the character in it.
    if column < cells.len() {
        text += ERASE_LINE;
    }
    text
}

/// Under `NO_COLOR` only the reverse video stays, which marks the chosen job.
fn style_of(cell: &Cell) -> Style {
    let mut style = Style::new().force_styling(true);
    if cell.modifier.contains(Modifier::REVERSED) {
        style = style.reverse();
    }
    if !console::colors_enabled() {
        return style;
    }
    if cell.modifier.contains(Modifier::BOLD) {
        style = style.bold();
    }
    if cell.modifier.contains(Modifier::DIM) {
        style = style.dim();
    }
    match cell.fg {
        Color::Green => style.green(),
        Color::Blue => style.blue(),
        Color::Magenta => style.magenta(),
        Color::Yellow => style.yellow(),
        Color::Red => style.red(),
        _ => style,
    }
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
