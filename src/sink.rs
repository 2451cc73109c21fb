//! How the layers below the commands tell the user something while they work. They never print.

use crate::model::error::{Error, Result};
use crate::model::names::Host;

pub trait Sink: Send + Sync {
    fn note(&self, text: &str);

    /// A note on what a host has said or done.
    fn report(&self, text: &str);

    /// The commands that would be run in place of a call. Its answer is only assumed, so from now
    /// on there is nothing to report.
    fn show_commands(&self, lines: &[String]) -> Result<()>;

    /// Text for stderr whose lines stay as they are.
    fn trace(&self, text: &str);

    /// Only a terminal gets it.
    fn bell(&self);

    /// Whether the user has been asked anything, and so has had time to change things.
    fn has_asked(&self) -> bool;

    fn warn(&self, warning: &Error);

    /// Data for stdout, as it is.
    fn output(&self, data: &[u8]) -> Result<()>;

    /// A line that says what is being done on `host`, until it is dropped.
    fn progress(&self, host: &Host, message: &str) -> Box<dyn Progress>;

    /// The same, with a bar that fills as `total_bytes` are copied.
    fn transfer_progress(&self, host: &Host, total_bytes: u64) -> Box<dyn Progress>;
}

pub trait Progress: Send + Sync {
    fn say(&self, message: &str);

    /// Like [`Self::say`], and where no line can be redrawn each change is a line of its own.
    fn announce(&self, message: &str);

    fn advance(&self, bytes: usize);
}
