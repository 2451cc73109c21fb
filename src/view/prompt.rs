//! Questions. Without a terminal, each is an error that says how to answer it in advance.

use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use console::{Key, Term};
use dialoguer::Select;

use super::checklist::Checklist;
use super::keyboard::Keyboard;
use super::{Ui, line_editor, text, wrapped};
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};

const USE_YES: &str = "add -y to go ahead without questions";

const HABIT: Duration = Duration::from_secs(1);

/// What a bare Enter means.
#[derive(Clone, Copy, PartialEq)]
pub enum Enter {
    Yes,
    No,
}

impl Ui {
    /// The first key answers.
    pub fn confirm(&self, question: &str, enter: Enter) -> Result<bool> {
        let choices = if enter == Enter::Yes {
            "[Y/n]"
        } else {
            "[y/N]"
        };
        let prompt = wrapped(&format!("{} {choices} ", text::cell(question)), "  ");
        self.ask(question, USE_YES, || {
            let terminal = Term::stderr();
            terminal.write_str(&prompt)?;
            let is_yes = self.read_yes_or_no(&terminal, enter)?;
            terminal.write_line(if is_yes { "yes" } else { "no" })?;
            Ok(is_yes)
        })
    }

    fn read_yes_or_no(&self, terminal: &Term, enter: Enter) -> io::Result<bool> {
        loop {
            let is_yes = match terminal.read_key()? {
                Key::Enter => return Ok(enter == Enter::Yes),
                Key::Char('y' | 'Y') => true,
                Key::Char('n' | 'N' | 'q') | Key::Escape => false,
                _ => continue,
            };
            if let Ok(mut answered) = self.answered_by_letter.lock() {
                *answered = Some(Instant::now());
            }
            return Ok(is_yes);
        }
    }

    /// The Enter that follows a `y` out of habit must not answer the next question.
    fn drop_habitual_enter(&self) {
        if let Ok(mut answered) = self.answered_by_letter.lock()
            && let Some(time) = answered.take()
            && let Some(keyboard) = Keyboard::take()
        {
            keyboard.drop_line(time + HABIT);
        }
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

    /// The values of the selected items; `None` on Esc or q.
    pub fn checklist<T: Clone>(&self, list: &Checklist<T>) -> Result<Option<Vec<T>>> {
        self.ask(
            list.question,
            list.without_terminal,
            || Ok(list.interact()?),
        )
    }

    /// `default` stands in the line, to be edited.
    pub fn input(&self, question: &str, default: &str) -> Result<String> {
        self.ask(question, USE_YES, || {
            Ok(line_editor::edit(
                &format!("{}:", text::cell(question)),
                default,
            )?)
        })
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
        self.has_asked.store(true, Ordering::SeqCst);
        self.drop_habitual_enter();
        interrupt::check()?;
        let error = match dialogue() {
            Ok(answer) => return Ok(answer),
            Err(dialoguer::Error::IO(error)) => error,
        };
        let _ = Term::stderr().show_cursor();
        self.tell("");
        if error.kind() == io::ErrorKind::Interrupted {
            return Err(Error::interrupted());
        }
        Err(Error::new(
            ErrorKind::Local,
            format!("cannot read the answer: {error}"),
        ))
    }
}
