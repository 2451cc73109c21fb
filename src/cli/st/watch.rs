//! `ct st -w`. Each host has a monitor on a thread of its own, so that a slow one holds up nothing.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::live::Controller;
use super::{Args, Query};
use crate::interrupt;
use crate::model::error::Result;
use crate::model::track::filter::RunFilter;
use crate::model::track::label::Labels;
use crate::monitor::listing::{Listing, Scope};
use crate::monitor::{
    Attention, Event, HostJobs, HostStatus, Labeller, Monitor, Pace, Tracking, Watched,
};
use crate::view::Ui;
use crate::view::board::Board;
use crate::view::jobs::Users;

/// What the other threads tell the one that shows it.
pub enum News {
    HostStatus(Box<HostStatus>, Labels),
    Ended(HostJobs, Labels),
    /// With the number of the pane's source that it is for.
    PaneBytes(u64, Vec<u8>),
    PaneNote(u64, String),
    CommandEnded {
        words: String,
        has_succeeded: bool,
    },
}

pub fn watch(
    ui: &Ui,
    tracking: &Tracking,
    args: &Args,
    queries: Vec<Query>,
    users: Users,
    filter: RunFilter,
) -> Result<()> {
    let is_live = ui.stdout_is_terminal();
    let pace = match args.interval {
        Some(interval) => Pace::Every(interval),
        None if is_live => Pace::Attended(Attention::starting_now()),
        None => Pace::Every(Duration::from_secs(5)),
    };
    let hosts: Vec<_> = queries.iter().map(|query| query.host.clone()).collect();
    let board = Board::new(&hosts, users, pace.clone(), filter);
    let (sender, news) = mpsc::channel();
    std::thread::scope(|threads| {
        for mut query in queries {
            // The screen asks for ended jobs by itself, since a key can hide them.
            if is_live && users == Users::Own {
                query.scope = Scope::Live;
            }
            let (sender, pace) = (sender.clone(), pace.clone());
            threads.spawn(move || monitor(tracking, query, pace, &sender));
        }
        let shown = if is_live {
            Controller::new(ui, tracking, threads, &hosts, board, sender).run(&news, args.all)
        } else {
            show_in_pipe(ui, board, &news)
        };
        // Stops the other threads, also in the middle of a call.
        interrupt::request();
        shown
    })
}

fn monitor(tracking: &Tracking, query: Query, pace: Pace, sender: &Sender<News>) -> Result<()> {
    let is_own = !matches!(query.scope, Scope::Everyone);
    let mut labeller = Labeller::default();
    let watched = Watched::Listing(Listing::new(query.scope));
    Monitor::new(tracking.tracker(&query.host), watched, pace).watch(|event, status| {
        let mut labels = Labels::new();
        if is_own && matches!(event, Event::Answer { .. }) {
            labels = labeller.add(&tracking.history, &status.jobs);
            tracking.notifier.observe(status, &labeller.labels);
        }
        match sender.send(News::HostStatus(Box::new(status.clone()), labels)) {
            Ok(()) => Ok(Continue(())),
            Err(_) => Ok(Break(())),
        }
    })
}

/// One plain table an interval, the first as soon as the quick hosts have answered.
fn show_in_pipe(ui: &Ui, mut board: Board, news: &Receiver<News>) -> Result<()> {
    let hosts = board.unheard();
    let quick_enough = Instant::now() + board.interval().min(Duration::from_secs(2));
    while board.unheard() == hosts || board.unheard() > 0 && Instant::now() < quick_enough {
        receive(&mut board, news)?;
    }
    loop {
        board.print_in_pipe(ui)?;
        let printed = Instant::now();
        while printed.elapsed() < board.interval() {
            receive(&mut board, news)?;
        }
    }
}

fn receive(board: &mut Board, news: &Receiver<News>) -> Result<()> {
    if let Ok(News::HostStatus(status, labels)) = news.recv_timeout(interrupt::TICK) {
        board.take(*status);
        board.labels.extend(labels);
    }
    interrupt::check()
}
