//! How a run's points are shared among the clusters, and on what grounds.

use std::collections::BTreeMap;

use super::table::{Fit, Table};
use crate::model::names::Host;
use crate::model::spread::placing::{Cluster, Destinations, Prospect};
use crate::model::units::brief;

pub fn table(clusters: &BTreeMap<Host, Cluster>, destinations: &Destinations) -> Table {
    let mut table = Table::new(&[
        ("HOST", Fit::Whole),
        ("CAN START", Fit::Whole),
        ("RUNNING", Fit::Whole),
        ("WAITING", Fit::Whole),
        ("GETS", Fit::Whole),
    ]);
    if clusters
        .values()
        .all(|cluster| cluster.running.is_empty() && cluster.waiting.is_empty())
    {
        table.hide("RUNNING");
        table.hide("WAITING");
    }
    for (host, cluster) in clusters {
        let waiting: usize = cluster.waiting.iter().map(|parcel| parcel.jobs).sum();
        let share = destinations.values().filter(|own| *own == host).count();
        table.add(&[
            host.as_str(),
            &in_words(cluster.prospect),
            &cluster.running.len().to_string(),
            &waiting.to_string(),
            &share.to_string(),
        ]);
    }
    table
}

fn in_words(prospect: Prospect) -> String {
    match (prospect.room, prospect.wait_seconds) {
        (0, Some(seconds)) => format!("in {}", brief(seconds)),
        (0, None) => String::new(),
        (room, _) => format!("{room} now"),
    }
}
