//! What lets several machines work on one project. Each keeps a journal on every cluster of what it
//! has sent there, and reads the others'. A claim keeps two of them from sending the same at once.

pub mod bookmark;
pub mod claim;
pub mod line;
pub mod news;
