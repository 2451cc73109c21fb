//! Questions. Without a terminal, each is an error that says how to answer it in advance.

use dialoguer::{Confirm, Input, MultiSelect, Select};

use super::{Ui, text};
use crate::model::error::{Error, ErrorKind, Result};

const USE_YES: &str = "add -y to go ahead without questions";

/// What a bare Enter means.
#[derive(Clone, Copy, PartialEq)]
pub enum Enter {
    Yes,
    No,
}

pub struct Checklist<'a, T> {
    pub question: &'a str,
    pub items: Vec<Item<T>>,
    /// How to give the answer on the command line.
    pub without_terminal: &'a str,
}

pub struct Item<T> {
    pub value: T,
    pub label: String,
    pub is_ticked: bool,
}

impl Ui {
    /// Waits for Enter, so that the Enter after a `y` does not answer the next question.
    pub fn confirm(&self, question: &str, enter: Enter) -> Result<bool> {
        let dialogue = Confirm::new()
            .with_prompt(text::cell(question))
            .default(enter == Enter::Yes)
            .wait_for_newline(true);
        let answer = self.ask(question, USE_YES, || dialogue.interact_opt())?;
        Ok(answer == Some(true))
    }

    /// The cursor starts on `first`. Returns `None` on Esc or q.
    pub fn choose<T: Copy + PartialEq>(
        &self,
        question: &str,
        choices: &[(&str, T)],
        first: T,
    ) -> Result<Option<T>> {
        let labels = choices.iter().map(|(label, _)| label);
        let start = choices
            .iter()
            .position(|(_, value)| *value == first)
            .unwrap_or(0);
        let dialogue = Select::new()
            .with_prompt(question)
            .items(labels)
            .default(start);
        let position = self.ask(question, USE_YES, || dialogue.interact_opt())?;
        Ok(position.map(|position| choices[position].1))
    }

    /// The values of the ticked items; `None` on Esc or q.
    pub fn checklist<T: Clone>(&self, list: &Checklist<T>) -> Result<Option<Vec<T>>> {
        let items = list
            .items
            .iter()
            .map(|item| (text::cell(&item.label), item.is_ticked));
        let prompt = format!("{} (space ticks, enter accepts)", list.question);
        let dialogue = MultiSelect::new()
            .with_prompt(prompt)
            .items_checked(items)
            .report(false);
        let Some(ticked) = self.ask(list.question, list.without_terminal, || {
            dialogue.interact_opt()
        })?
        else {
            return Ok(None);
        };
        Ok(Some(
            ticked
                .into_iter()
                .map(|position| list.items[position].value.clone())
                .collect(),
        ))
    }

    pub fn input(&self, question: &str, default: &str) -> Result<String> {
        let dialogue = Input::new()
            .with_prompt(text::cell(question))
            .default(default.to_owned());
        self.ask(question, USE_YES, || dialogue.interact_text())
    }

    fn ask<T>(
        &self,
        question: &str,
        without_terminal: &str,
        dialogue: impl FnOnce() -> dialoguer::Result<T>,
    ) -> Result<T> {
        if !self.can_ask() {
            return Err(
                Error::usage(format!("there is no terminal to ask on: {question}"))
                    .hint(without_terminal),
            );
        }
        let error = match dialogue() {
            Ok(answer) => return Ok(answer),
            Err(dialoguer::Error::IO(error)) => error,
        };
        let _ = console::Term::stderr().show_cursor();
        self.tell("");
        if error.kind() == std::io::ErrorKind::Interrupted {
            return Err(Error::interrupted());
        }
        Err(Error::new(
            ErrorKind::Local,
            format!("cannot read the answer: {error}"),
        ))
    }
}
