//! Gathering sealed rows into batches that hold the write lock for some tens of milliseconds.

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
        charts::{NewResource, Place},
    },
};

const MOST_ROWS: usize = 6000;
const MOST_BYTES: usize = 6 << 20;

/// Maps, because PostgreSQL refuses an upsert that names one row twice; sorted, because indexes fill faster in order.
pub struct Batch {
    pub store: Store,
    writer: Sender<Changes>,
    import: i64,
    now: i64,
    resources: BTreeMap<Place, (i64, Changes)>,
    shared: HashMap<(String, i64), Changes>,
    patients: BTreeMap<String, (Patient, i64)>,
    gaps: BTreeSet<(String, i64)>,
    touched: BTreeSet<String>,
    rows: usize,
    bytes: usize,
}

impl Batch {
    pub fn new(store: Store, writer: Sender<Changes>, import: i64, now: i64) -> Self {
        let (resources, shared, patients, gaps, touched) = Default::default();
        Self { store, writer, import, now, resources, shared, patients, gaps, touched, rows: 0, bytes: 0 }
    }

    pub fn key(&self, fhir_id: &str) -> String {
        self.store.patient_key(IMPORTED, fhir_id)
    }

    /// The patients that are stored under these keys, each with its `meta.lastUpdated`.
    pub fn stored_patients(&self, keys: &[String]) -> Result<Vec<(String, Patient, i64)>> {
        tokio::runtime::Handle::current().block_on(self.store.patients(keys))
    }

    pub fn add_patient(&mut self, key: String, patient: Patient, updated: i64) -> Result<()> {
        self.touched.insert(key.clone());
        self.patients.insert(key, (patient, updated));
        self.grow(16, 0)
    }

    pub fn add_resource(
        &mut self,
        record: &Record,
        json: &str,
        section: Section,
        strand: Option<(String, NaiveDate)>,
        updated: i64,
    ) -> Result<()> {
        let patient_key = self.key(&record.subject);
        let place =
            Place { key: self.store.resource_key(&patient_key, &record.source), patient_key, section: section as i64 };
        if self.resources.get(&place).is_some_and(|(newer, _)| (1..*newer).contains(&updated)) {
            return Ok(());
        }
        if !self.touched.contains(&place.patient_key) {
            self.touched.insert(place.patient_key.clone());
        }
        let row = self.store.save_resource(
            place.clone(),
            NewResource { strand, updated, content: record.to_bytes(json)? },
            self.import,
        )?;
        self.resources.insert(place, (updated, row));
        self.grow(1, json.len())
    }

    pub fn add_shared(&mut self, reference: String, folder: i64, json: &str) -> Result<()> {
        let row = self.store.save_shared(&reference, folder, json.into())?;
        self.shared.insert((reference, folder), row);
        self.grow(1, json.len())
    }

    pub fn add_gap(&mut self, fhir_id: &str, source: &str) -> Result<()> {
        let key = self.key(fhir_id);
        self.gaps.insert((key.clone(), self.store.resource_key(&key, source)));
        self.touched.insert(key);
        self.grow(1, 0)
    }

    fn grow(&mut self, rows: usize, bytes: usize) -> Result<()> {
        (self.rows, self.bytes) = (self.rows + rows, self.bytes + bytes);
        if self.rows >= MOST_ROWS || self.bytes >= MOST_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        self.bytes = 0;
        let mut changes = self.store.touch_charts(std::mem::take(&mut self.touched).iter(), self.import, self.now);
        for (patient, updated) in std::mem::take(&mut self.patients).into_values() {
            changes = changes.and(self.store.save_patient(&patient, updated, &search_terms(&patient))?);
        }
        if !self.shared.is_empty() {
            changes =
                self.shared.drain().map(|(_, row)| row).fold(changes.and(self.store.touch_shared()), Changes::and);
        }
        let gaps = std::mem::take(&mut self.gaps)
            .into_iter()
            .map(|(patient, key)| self.store.save_gap(&patient, key, self.import));
        let resources = std::mem::take(&mut self.resources).into_values().map(|(_, row)| row);
        self.writer
            .blocking_send(gaps.chain(resources).fold(changes, Changes::and))
            .map_err(|_| Error::internal("the import was stopped"))
    }
}
