mod child;
mod interrupt;
mod model;
mod ssh;
mod ui;

fn main() {}
