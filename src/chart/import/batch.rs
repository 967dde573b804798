//! Gathering sealed rows into transactions that hold the write lock for some tens of milliseconds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::NaiveDate;
use tokio::sync::mpsc::Sender;

use crate::{
    chart::{Section, entry::Record, search_terms},
    domain::{
        error::{Error, Result},
        patient::{IMPORTED, Patient},
    },
    store::{
        Changes, Store,
        charts::{NewResource, Place, Strand},
        patients::SealedPatient,
    },
};

const MOST_ROWS: usize = 6000;
const MOST_BYTES: usize = 6 << 20;
/// A patient's search terms lie all over their index. Sorting many together writes each of its pages once.
const MOST_PATIENTS: usize = 32_000;
/// They are small, so a transaction takes more of them.
const MOST_TERMS: usize = 32_000;

/// Maps, because PostgreSQL refuses an upsert that names one row twice; sorted, because indexes fill faster in order.
pub struct Batch {
    pub store: Store,
    writer: Sender<Changes>,
    import: i64,
    now: i64,
    /// The charts that are written to, by FHIR id.
    charts: HashMap<String, Chart>,
    shared: HashMap<(String, i64), Changes>,
    patients: BTreeMap<String, SealedPatient>,
    rows: usize,
    bytes: usize,
}

#[derive(Default)]
struct Chart {
    key: String,
    /// By section and key, each with its `meta.lastUpdated`.
    resources: BTreeMap<(i64, i64), (i64, Changes)>,
    strands: HashMap<String, Strand>,
    gaps: BTreeSet<i64>,
}

impl Batch {
    pub fn new(store: Store, writer: Sender<Changes>, import: i64, now: i64) -> Self {
        let (charts, shared, patients) = Default::default();
        Self { store, writer, import, now, charts, shared, patients, rows: 0, bytes: 0 }
    }

    fn chart<'a>(charts: &'a mut HashMap<String, Chart>, store: &Store, fhir_id: &str) -> &'a mut Chart {
        charts
            .entry(fhir_id.to_owned())
            .or_insert_with(|| Chart { key: store.patient_key(IMPORTED, fhir_id), ..Chart::default() })
    }

    pub fn add_patient(&mut self, key: String, patient: &Patient, updated: i64) -> Result<()> {
        self.patients.insert(key.clone(), self.store.seal_patient(key, patient, updated, &search_terms(patient))?);
        if self.patients.len() >= MOST_PATIENTS { self.flush(Changes::default()) } else { Ok(()) }
    }

    pub fn add_resource(
        &mut self,
        record: &Record,
        json: &str,
        section: Section,
        strand: Option<(String, NaiveDate)>,
        updated: i64,
    ) -> Result<()> {
        let (store, chart) = (&self.store, Self::chart(&mut self.charts, &self.store, &record.subject));
        let place = Place {
            patient_key: &chart.key,
            section: section as i64,
            key: store.resource_key(&chart.key, &record.source),
        };
        let slot = (place.section, place.key);
        if chart.resources.get(&slot).is_some_and(|(newer, _)| (1..*newer).contains(&updated)) {
            return Ok(());
        }
        let strand = strand.map(|(name, day)| {
            (*chart.strands.entry(name).or_insert_with_key(|name| store.strand(&chart.key, name)), day)
        });
        let row = store.save_resource(
            place,
            NewResource { strand, updated, content: record.to_bytes(json)? },
            self.import,
        )?;
        chart.resources.insert(slot, (updated, row));
        self.grow(json.len() + record.linked.as_ref().map_or(0, String::len))
    }

    pub fn add_shared(&mut self, reference: String, folder: i64, json: &str) -> Result<()> {
        let row = self.store.save_shared(&reference, folder, json.into())?;
        self.shared.insert((reference, folder), row);
        self.grow(json.len())
    }

    /// A resource that could not be read.
    pub fn add_gap(&mut self, fhir_id: &str, source: &str) -> Result<()> {
        let chart = Self::chart(&mut self.charts, &self.store, fhir_id);
        chart.gaps.insert(self.store.resource_key(&chart.key, source));
        self.grow(0)
    }

    /// A file or a search that could not be read to its end.
    pub fn add_loss(&mut self, fhir_id: &str, name: &str) -> Result<()> {
        Self::chart(&mut self.charts, &self.store, fhir_id).gaps.insert(self.store.loss_key(name));
        self.grow(0)
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + bytes);
        if self.rows >= MOST_ROWS || self.bytes >= MOST_BYTES { self.flush(Changes::default()) } else { Ok(()) }
    }

    /// Writes what is left, and `last` with it. An import that found nothing writes nothing.
    pub fn finish(&mut self, last: Changes) -> Result<()> {
        if self.rows > 0 || !self.patients.is_empty() || !last.is_empty() { self.flush(last) } else { Ok(()) }
    }

    fn send(&self, changes: Changes) -> Result<()> {
        self.writer.blocking_send(changes).map_err(|_| Error::internal("the import was stopped"))
    }

    /// A few patients are left to go with the resources; many are sent ahead.
    fn flush_patients(&mut self) -> Result<Changes> {
        let patients: Vec<SealedPatient> = std::mem::take(&mut self.patients).into_values().collect();
        let mut terms: Vec<(i64, &str)> = patients.iter().flat_map(SealedPatient::terms).collect();
        terms.sort_unstable();
        // Terms first: one with no patient yet finds nobody, but a patient with no terms could not be found.
        let terms = terms.chunks(MOST_TERMS).map(|terms| self.store.save_terms(terms.iter().copied()));
        let rows = patients.chunks(MOST_ROWS).map(|patients| self.store.save_imported(patients, self.import, self.now));
        let mut parts = terms.chain(rows);
        match patients.len() * 20 < MOST_ROWS {
            true => Ok(parts.fold(Changes::default(), Changes::and)),
            false => parts.try_for_each(|part| self.send(part)).map(|()| Changes::default()),
        }
    }

    fn flush(&mut self, with: Changes) -> Result<()> {
        (self.rows, self.bytes) = (0, 0);
        let mut charts: Vec<Chart> = self.charts.drain().map(|(_, chart)| chart).collect();
        charts.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let touched = self.store.touch_charts(charts.iter().map(|chart| &chart.key), self.import, self.now);
        let mut changes = self.flush_patients()?.and(touched).and(with);
        if !self.shared.is_empty() {
            changes =
                self.shared.drain().map(|(_, row)| row).fold(changes.and(self.store.touch_shared()), Changes::and);
        }
        for chart in charts {
            let gaps = chart.gaps.into_iter().map(|key| self.store.save_gap(&chart.key, key, self.import));
            changes = gaps.chain(chart.resources.into_values().map(|(_, row)| row)).fold(changes, Changes::and);
        }
        self.send(changes)
    }
}
