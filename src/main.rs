mod child;
mod cluster;
mod interrupt;
mod model;
mod ssh;
mod ui;

fn main() {}
