mod child;
mod cluster;
mod context;
mod dispatch;
mod git;
mod interrupt;
mod model;
mod ssh;
mod store;
mod tracking;
mod ui;

fn main() {}
