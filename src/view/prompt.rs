//! Questions. Without a terminal, each is an error that says how to answer it in advance.

use dialoguer::{Confirm, Input, MultiSelect, Select};

use super::{can_ask, text};
use crate::model::error::{Error, ErrorKind};

fn ask<T>(
    question: &str,
    instead: &str,
    dialogue: impl FnOnce() -> dialoguer::Result<T>,
) -> Result<T, Error> {
    if !can_ask() {
        return Err(Error::new(
            ErrorKind::Usage,
            format!("there is no terminal to ask on: {question}"),
        )
        .hint(instead));
    }
    dialogue().map_err(|dialoguer::Error::IO(error)| {
        let _ = console::Term::stderr().show_cursor();
        super::tell("");
        match error.kind() {
            std::io::ErrorKind::Interrupted => Error::interrupted(),
            _ => Error::new(ErrorKind::Local, format!("cannot read the answer: {error}")),
        }
    })
}

const USE_YES: &str = "add -y to go ahead without questions";

/// Waits for Enter, so that the Enter after a `y` does not answer the next question.
pub fn confirm(question: &str, default: bool) -> Result<bool, Error> {
    let dialogue = Confirm::new()
        .with_prompt(text::cell(question))
        .default(default)
        .wait_for_newline(true);
    Ok(ask(question, USE_YES, || dialogue.interact_opt())?.unwrap_or(false))
}

/// `None` on Esc or q.
pub fn choose(question: &str, choices: &[&str], default: usize) -> Result<Option<usize>, Error> {
    ask(question, USE_YES, || {
        Select::new()
            .with_prompt(question)
            .items(choices)
            .default(default)
            .interact_opt()
    })
}

/// The positions of the ticked items; `None` on Esc or q.
pub fn checklist(
    question: &str,
    items: &[(String, bool)],
    instead: &str,
) -> Result<Option<Vec<usize>>, Error> {
    let items = items
        .iter()
        .map(|(label, is_ticked)| (text::cell(label), *is_ticked));
    let prompt = format!("{question} (space ticks, enter accepts)");
    ask(question, instead, || {
        MultiSelect::new()
            .with_prompt(prompt)
            .items_checked(items)
            .report(false)
            .interact_opt()
    })
}

pub fn input(question: &str, default: &str) -> Result<String, Error> {
    let dialogue = Input::new()
        .with_prompt(text::cell(question))
        .default(default.to_owned());
    ask(question, USE_YES, || dialogue.interact_text())
}
