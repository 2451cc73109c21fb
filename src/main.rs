mod child;
mod cluster;
mod git;
mod interrupt;
mod model;
mod ssh;
mod store;
mod ui;

fn main() {}
