//! GPU counts from Slurm's GRES and TRES strings.

use std::collections::BTreeMap;

use crate::model::units::parse_size;

/// The type under which GPUs with none are counted.
pub const UNTYPED: &str = "gpu";

/// GPUs by type in `gpu:a100:2(S:0),gpu:v100:2(IDX:0,3)`, or in a request: `gres/gpu:a100:2`.
pub fn gpus_by_type(gres: &str) -> BTreeMap<String, u64> {
    let mut depth = 0_usize;
    let outside_brackets = |c: &char| {
        let was_inside = depth > 0;
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        !was_inside && depth == 0
    };
    let bare: String = gres.chars().filter(outside_brackets).collect();
    let mut counts = BTreeMap::new();
    for item in bare.split(',') {
        let item = item.trim_start_matches("gres:").trim_start_matches("gres/");
        let mut parts = item
            .split([':', '='])
            .filter(|part| !matches!(*part, "" | "no_consume"));
        if parts.next() != Some("gpu") {
            continue;
        }
        let (kind, count) = match (parts.next(), parts.next()) {
            (Some(kind), Some(count)) => (kind, parse_size(count).unwrap_or(0)),
            (Some(only), None) => parse_size(only).map_or((only, 1), |count| (UNTYPED, count)),
            _ => (UNTYPED, 1),
        };
        let sum: &mut u64 = counts.entry(kind.to_owned()).or_default();
        *sum = sum.saturating_add(count).min(u32::MAX.into());
    }
    counts
}

/// All GPUs in a request, or in `cpu=4,gres/gpu=2,gres/gpu:a100=2`, where the untyped count is the sum.
pub fn gpus(tres: &str) -> u64 {
    if !tres.contains("gpu") {
        return 0;
    }
    let counts = gpus_by_type(tres);
    counts
        .get(UNTYPED)
        .copied()
        .unwrap_or_else(|| counts.values().sum())
}

/// The bytes in `cpu=4,mem=16G`.
pub fn memory(tres: &str) -> Option<u64> {
    parse_size(tres.split(',').find_map(|item| item.strip_prefix("mem="))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_spelling_counts() {
        for (gres, expected) in [
            ("(null)", ""),
            ("gpu", "gpu=1"),
            ("gpu:4", "gpu=4"),
            ("gpu:a100", "a100=1"),
            ("gpu:a100:4(S:0-1)", "a100=4"),
            ("gpu:a100:2(S:0),gpu:a100:2(S:1),mps:400", "a100=4"),
            ("gpu:v100:2,gpu:a100_1g.5gb:7", "a100_1g.5gb=7 v100=2"),
            ("gpu:2080:8", "2080=8"),
            ("gpu:1g.5gb:7", "1g.5gb=7"),
            ("gpu:a100:2(IDX:0,3),gpu:v100:0(IDX:N/A)", "a100=2 v100=0"),
            ("gpu:(null):2(IDX:0-1),shard:(null):3(2/4,1/4)", "gpu=2"),
            ("gpu:t4:no_consume:1,gpumem:16G", "t4=1"),
        ] {
            let shown: Vec<_> = gpus_by_type(gres)
                .iter()
                .map(|(k, n)| format!("{k}={n}"))
                .collect();
            assert_eq!(shown.join(" "), expected, "{gres}");
        }
    }

    #[test]
    fn every_request_spelling_counts() {
        for tres in [
            "gpu:2",
            "gres:gpu:2",
            "gres/gpu:a100:2",
            "cpu=4,gres/gpu=2,gres/gpu:a100=2",
        ] {
            assert_eq!(gpus(tres), 2, "{tres}");
        }
        assert_eq!(gpus("cpu=4,gres/gpumem=8G"), 0);
    }
}
