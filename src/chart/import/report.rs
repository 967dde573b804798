//! What an import loaded and skipped. It names files, types and causes, never content.

use std::{collections::BTreeMap, fmt};

const MOST_PLACES: usize = 5;

#[derive(Debug, Default)]
pub struct Report {
    pub loaded: BTreeMap<String, usize>,
    /// Resources of types that no tool reads.
    pub unused: BTreeMap<String, usize>,
    /// For each cause: how many, and the first few places.
    pub skipped: BTreeMap<String, (usize, Vec<String>)>,
    pub(super) found_fhir: bool,
    pub(super) lost_files: bool,
    /// With `--replace`: how many resources were dropped, or why none was.
    pub(super) dropped: Option<Result<u64, &'static str>>,
    pub(super) waiting_charts: i64,
}

pub(super) fn count(counts: &mut BTreeMap<String, usize>, name: &str) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => _ = counts.insert(name.to_owned(), 1),
    }
}

impl Report {
    pub(super) fn skip(&mut self, cause: impl Into<String>, place: impl fmt::Display) {
        let (count, places) = self.skipped.entry(cause.into()).or_default();
        *count += 1;
        if places.len() < MOST_PLACES {
            crate::domain::text::push_new(places, place.to_string());
        }
    }

    /// A skip that may have held part of a chart.
    pub(super) fn lose(&mut self, cause: impl Into<String>, place: impl fmt::Display) {
        self.lost_files = true;
        self.skip(cause, place);
    }

    pub fn total_loaded(&self) -> usize {
        self.loaded.values().sum()
    }

    pub(super) fn skips(&self) -> String {
        let line = |(cause, (count, places)): (&String, &(usize, Vec<String>))| {
            format!(
                "Skipped {count}: {cause} ({}{})\n",
                places.join(", "),
                if places.len() == MOST_PLACES { ", …" } else { "" }
            )
        };
        self.skipped.iter().map(line).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |counts: &BTreeMap<String, usize>| {
            counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
        };
        match self.total_loaded() {
            0 => writeln!(f, "Loaded nothing.")?,
            total => writeln!(f, "Loaded {total}: {}", list(&self.loaded))?,
        }
        if !self.unused.is_empty() {
            writeln!(
                f,
                "Skipped {}: types that no tool reads ({})",
                self.unused.values().sum::<usize>(),
                list(&self.unused)
            )?;
        }
        f.write_str(&self.skips())?;
        if self.waiting_charts > 0 {
            writeln!(
                f,
                "Charts with no Patient resource yet: {}. Each opens once its Patient is imported.",
                self.waiting_charts
            )?;
        }
        match self.dropped {
            Some(Ok(count)) => writeln!(f, "Dropped {count} that the export no longer has."),
            Some(Err(cause)) => writeln!(f, "Nothing was dropped for --replace, because {cause}."),
            None => Ok(()),
        }
    }
}
