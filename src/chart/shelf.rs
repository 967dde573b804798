//! One section of one chart, read and sorted once.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use chrono::NaiveDate;

use super::{
    entry::{self, Entry, EntryKind, Record, Series, Standing},
    terms::Family,
};
use crate::access::PatientScope;

/// The numbers are stored, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Section {
    Results = 1,
    Medicines = 2,
    Conditions = 3,
    Allergies = 4,
    Immunizations = 5,
    Procedures = 6,
    Encounters = 7,
    Coverage = 8,
    Documents = 9,
}

impl Section {
    pub fn resource_types(self) -> &'static [&'static str] {
        match self {
            Self::Results => &["Observation"],
            Self::Medicines => &["MedicationRequest", "MedicationStatement"],
            Self::Conditions => &["Condition"],
            Self::Allergies => &["AllergyIntolerance"],
            Self::Immunizations => &["Immunization"],
            Self::Procedures => &["Procedure"],
            Self::Encounters => &["Encounter"],
            Self::Coverage => &["Coverage"],
            Self::Documents => &["DocumentReference", "DiagnosticReport"],
        }
    }

    pub fn of(resource_type: &str) -> Option<Self> {
        <Self as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .find(|section| section.resource_types().contains(&resource_type))
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Results => "results",
            Self::Medicines => "medicines",
            Self::Conditions => "conditions",
            Self::Allergies => "allergies",
            Self::Immunizations => "immunisations",
            Self::Procedures => "procedures",
            Self::Encounters => "visits",
            Self::Coverage => "coverage",
            Self::Documents => "documents",
        }
    }

    pub(super) fn family(self) -> Option<Family> {
        match self {
            Self::Results => Some(Family::Tests),
            Self::Medicines | Self::Allergies => Some(Family::Medicines),
            Self::Conditions => Some(Family::Conditions),
            Self::Immunizations => Some(Family::Vaccines),
            Self::Procedures => Some(Family::Procedures),
            Self::Encounters | Self::Coverage | Self::Documents => None,
        }
    }
}

/// What a source could get for a section.
#[derive(Default)]
pub struct Fetched {
    pub records: Vec<Record>,
    /// Why there may be more than this.
    pub shortfalls: Vec<String>,
    /// The strands whose older part was left unread, each with the day from which it is whole.
    pub cuts: Vec<(i64, NaiveDate)>,
}

/// A strand of which a shelf has only the newer part.
pub struct Cut {
    pub strand: i64,
    /// Nothing from this day on, and nothing that ties with it, is missing.
    pub whole_from: NaiveDate,
    entries: Vec<usize>,
    /// One entry of each series, or one in all. Each stands for the unread ones too.
    kinds: Vec<usize>,
}

pub struct Shelf {
    /// Newest first, undated last.
    entries: Vec<Arc<Entry>>,
    pub shortfalls: Vec<String>,
    /// A live server's JSON, kept so that a citation opens what was read.
    pub raw: HashMap<String, String>,
    series: BTreeMap<Series, Vec<usize>>,
    /// Those that are not in the past, so that a long history does not slow the active lists.
    not_past: Vec<usize>,
    cuts: Vec<Cut>,
}

impl Shelf {
    /// The one way from a source to a tool, and so the place where every record's subject is checked again.
    pub fn build(scope: &PatientScope, fetched: Fetched, keep_raw: bool) -> Self {
        let Fetched { records, mut shortfalls, cuts } = fetched;
        let (mut entries, mut raw, mut unreadable) = (Vec::new(), HashMap::new(), 0);
        for record in records.into_iter().filter(|record| record.subject == scope.patient().fhir_id) {
            match entry::read(&record) {
                Ok(read) => {
                    entries.extend(read.into_iter().map(|entry| Arc::new(Entry { strand: record.strand, ..entry })))
                }
                Err(_) => unreadable += 1,
            }
            if keep_raw {
                raw.insert(record.source, record.json);
            }
        }
        if unreadable > 0 {
            shortfalls.push(format!("{} could not be read.", crate::domain::text::counted(unreadable, "resource")));
        }
        Self { raw, ..Self::of(entries, cuts, shortfalls) }
    }

    /// This shelf with what it has of some strands replaced by a deeper read of them.
    pub fn deepened(&self, strands: &[i64], deeper: &Self) -> Self {
        let strands: HashSet<&i64> = strands.iter().collect();
        let entries = self.entries.iter().filter(|entry| !strands.contains(&entry.strand)).chain(&deeper.entries);
        let cuts = self.cuts.iter().filter(|cut| !strands.contains(&cut.strand)).chain(&deeper.cuts);
        let cuts = cuts.map(|cut| (cut.strand, cut.whole_from)).collect();
        Self::of(entries.cloned().collect(), cuts, [&self.shortfalls[..], &deeper.shortfalls].concat())
    }

    fn of(mut entries: Vec<Arc<Entry>>, cuts: Vec<(i64, NaiveDate)>, shortfalls: Vec<String>) -> Self {
        entries.sort_by(|a, b| b.fact.millis().cmp(&a.fact.millis()).then_with(|| a.fact.source.cmp(&b.fact.source)));
        entries.shrink_to_fit();
        let not_past = (0..entries.len()).filter(|at| entries[*at].standing != Standing::Past).collect();
        let cut = |(strand, whole_from)| (strand, Cut { strand, whole_from, entries: Vec::new(), kinds: Vec::new() });
        let mut cuts: BTreeMap<i64, Cut> = cuts.into_iter().map(cut).collect();
        for (at, entry) in entries.iter().enumerate() {
            let Some(cut) = cuts.get_mut(&entry.strand) else { continue };
            cut.entries.push(at);
            if cut.kinds.iter().all(|kind| entries[*kind].series != entry.series) {
                cut.kinds.push(at);
            }
        }
        let cuts = cuts.into_values().collect();
        Self { series: index(&entries), not_past, entries, shortfalls, raw: HashMap::new(), cuts }
    }

    /// Newest first, undated last.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.entries.iter().map(Arc::as_ref)
    }

    fn at<'a>(&'a self, places: &'a [usize]) -> impl DoubleEndedIterator<Item = &'a Entry> + Clone {
        places.iter().map(|at| self.entries[*at].as_ref())
    }

    pub fn cuts(&self) -> &[Cut] {
        &self.cuts
    }

    pub fn entries_of<'a>(&'a self, cut: &'a Cut) -> impl Iterator<Item = &'a Entry> {
        self.at(&cut.entries)
    }

    pub fn kinds_of<'a>(&'a self, cut: &'a Cut) -> impl Iterator<Item = &'a Entry> {
        self.at(&cut.kinds)
    }

    pub fn not_past(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.at(&self.not_past)
    }

    pub fn current(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.not_past().filter(|entry| entry.standing == Standing::Current)
    }

    pub fn all_series(&self) -> impl Iterator<Item = &Series> {
        self.series.keys()
    }

    /// Newest first.
    pub fn results(&self, series: &Series) -> impl DoubleEndedIterator<Item = &Entry> + Clone + use<'_> {
        self.at(self.series.get(series).map_or(&[], Vec::as_slice))
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        let body = |entry: &Entry| if let EntryKind::Document(Some(body)) = &entry.kind { body.len() } else { 0 };
        let raw: usize = self.raw.values().map(String::len).sum();
        256 + raw + self.entries().map(|entry| size_of::<Entry>() + 256 + body(entry)).sum::<usize>()
    }
}

fn index(entries: &[Arc<Entry>]) -> BTreeMap<Series, Vec<usize>> {
    let (pressure, halves) = (Series::known("bp"), Series::PRESSURES.map(Series::known));
    let whole = entries.iter().filter(|entry| entry.series == pressure && entry.fact.has_value());
    let (times, sources): (HashSet<i64>, HashSet<&str>) =
        whole.map(|entry| (entry.fact.millis(), entry.fact.source.as_str())).unzip();
    let mut index: BTreeMap<Series, Vec<usize>> = BTreeMap::new();
    for (at, entry) in entries.iter().enumerate() {
        // Some systems record the two pressures apart, with no panel. They are still the blood pressure.
        let loose = halves.contains(&entry.series)
            && !times.contains(&entry.fact.millis())
            && !sources.contains(entry.fact.source.as_str());
        for series in entry.series.iter().chain(pressure.iter().filter(|_| loose)) {
            index.entry(series.clone()).or_default().push(at);
        }
    }
    index
}
