//! Patients, and the keyed index that finds them.

use super::{Changes, Store, sql::Insert};
use crate::domain::{error::Result, patient::Patient};

const TERM: Insert = Insert { into: "patient_terms (term, patient_key)", on_conflict: " ON CONFLICT DO NOTHING" };
const PATIENT: Insert =
    Insert { into: "patients (key, sealed)", on_conflict: " ON CONFLICT (key) DO UPDATE SET sealed = excluded.sealed" };

const IMPORTED_PATIENT: Insert = Insert {
    into: "patients (key, sealed, updated, version, imported, unfinished_import)",
    on_conflict: " ON CONFLICT (key) DO UPDATE SET sealed = excluded.sealed, updated = excluded.updated, \
        version = excluded.version, imported = excluded.imported, unfinished_import = excluded.unfinished_import",
};

pub struct SealedPatient {
    key: String,
    sealed: Vec<u8>,
    updated: i64,
    terms: Vec<i64>,
}

impl SealedPatient {
    pub fn terms(&self) -> impl Iterator<Item = (i64, &str)> {
        self.terms.iter().map(|term| (*term, self.key.as_str()))
    }
}

#[derive(Clone, Debug)]
pub struct PatientRow {
    pub key: String,
    pub patient: Patient,
    /// Changes whenever the chart, or a shared resource that it may refer to, does.
    pub version: (i64, i64),
    pub imported: Option<i64>,
    pub import_unfinished: bool,
    /// Part of its export could not be read.
    pub has_gaps: bool,
}

/// What [`Store::patient_row`] reads, from `patients` as `p`.
pub(super) const COLUMNS: &str = "p.sealed, p.version, (SELECT number FROM settings WHERE name = 'shared_version'), \
    p.imported, p.unfinished_import, (SELECT count(*) FROM chart_gaps WHERE patient_key = p.key)";
pub(super) type Columns = (Option<Vec<u8>>, Option<i64>, Option<i64>, Option<i64>, Option<i64>, i64);

impl Store {
    pub fn patient_key(&self, source: &str, fhir_id: &str) -> String {
        self.keys.hash(&["patient", source, fhir_id])
    }

    pub(super) fn patient_row(&self, key: &str, columns: Columns) -> Result<Option<PatientRow>> {
        let (Some(sealed), version, shared, imported, unfinished, gaps) = columns else {
            return Ok(None);
        };
        Ok(Some(PatientRow {
            key: key.to_owned(),
            patient: self.keys.open(key, sealed)?,
            version: (version.unwrap_or(0), shared.unwrap_or(0)),
            imported,
            import_unfinished: unfinished.is_some(),
            has_gaps: gaps > 0,
        }))
    }

    pub async fn patient(&self, key: &str) -> Result<Option<PatientRow>> {
        let row = self.first(sql!(format!("SELECT {COLUMNS} FROM patients p WHERE p.key = $1"), key)).await?;
        row.map_or(Ok(None), |columns| self.patient_row(key, columns))
    }

    /// Those of `keys` that are known, each with its `meta.lastUpdated`.
    pub async fn patients(&self, keys: &[String]) -> Result<Vec<(Patient, i64)>> {
        let mut found = Vec::new();
        for keys in keys.chunks(64) {
            let mut query = sql!("");
            let list = keys.iter().map(|key| query.bind(key.as_str())).collect::<Vec<_>>().join(",");
            query.text =
                format!("SELECT key, sealed, updated FROM patients WHERE sealed IS NOT NULL AND key IN ({list})")
                    .into();
            for (key, sealed, updated) in self.all::<(String, Vec<u8>, i64)>(query).await? {
                found.push((self.keys.open(&key, sealed)?, updated));
            }
        }
        Ok(found)
    }

    /// Patients indexed under every one of `terms`. The first term drives the search, so it should be the rarest.
    pub async fn patients_with(&self, terms: &[String], limit: i64) -> Result<Vec<(String, Patient)>> {
        let mut query = sql!("", limit);
        let mut conditions = Vec::new();
        for term in terms {
            let term = query.bind(self.keys.short_hash(&["term", term]));
            conditions.push(match conditions.is_empty() {
                true => format!("t.term = {term}"),
                false => {
                    format!("EXISTS (SELECT 1 FROM patient_terms WHERE term = {term} AND patient_key = t.patient_key)")
                }
            });
        }
        let from = match conditions.is_empty() {
            true => "patients p WHERE p.imported IS NOT NULL".to_owned(),
            false => format!(
                "patient_terms t CROSS JOIN patients p WHERE p.key = t.patient_key AND {}",
                conditions.join(" AND ")
            ),
        };
        query.text = format!("SELECT p.key, p.sealed FROM {from} AND p.sealed IS NOT NULL LIMIT $1").into();
        let rows = self.all::<(String, Vec<u8>)>(query).await?;
        rows.into_iter().map(|(key, sealed)| Ok((key.clone(), self.keys.open(&key, sealed)?))).collect()
    }

    pub fn seal_patient(
        &self,
        key: String,
        patient: &Patient,
        updated: i64,
        terms: &[String],
    ) -> Result<SealedPatient> {
        let terms = terms.iter().map(|term| self.keys.short_hash(&["term", term])).collect();
        Ok(SealedPatient { sealed: self.keys.seal(&key, patient)?, key, updated, terms })
    }

    pub fn save_terms<'a>(&self, terms: impl Iterator<Item = (i64, &'a str)>) -> Changes {
        Changes::default().insert(TERM, terms.map(|(term, key)| values![term, key]))
    }

    /// Their charts count as incomplete until the import finishes. Their terms are saved apart.
    pub fn save_imported(&self, patients: &[SealedPatient], import: i64, now: i64) -> Changes {
        let row = |patient: &SealedPatient| {
            values![patient.key.as_str(), patient.sealed.clone(), patient.updated, rand::random::<i64>(), now, import]
        };
        Changes::default().insert(IMPORTED_PATIENT, patients.iter().map(row))
    }

    /// A patient of a live server.
    pub fn save_patient(&self, patient: &Patient, terms: &[String]) -> Result<Changes> {
        let patient = self.seal_patient(self.patient_key(&patient.source, &patient.fhir_id), patient, 0, terms)?;
        Ok(self.save_terms(patient.terms()).insert(PATIENT, [values![patient.key, patient.sealed]]))
    }

    /// Everything about a patient but the audit rows.
    pub fn erase_patient(&self, key: &str) -> Changes {
        let tables = [
            "threads",
            "notebook",
            "resources",
            "chart_gaps",
            "strangers",
            "patient_terms",
            "break_glass",
            "tokens",
            "audit_bodies",
        ];
        let turns = sql!("DELETE FROM turns WHERE thread_id IN (SELECT id FROM threads WHERE patient_key = $1)", key);
        let rest = tables.map(|table| sql!(format!("DELETE FROM {table} WHERE patient_key = $1"), key));
        Changes::of([turns, sql!("DELETE FROM patients WHERE key = $1", key)].into_iter().chain(rest))
    }

    pub async fn glass_broken_until(&self, user: &str, key: &str, now: i64) -> Result<Option<i64>> {
        let query = "SELECT expires FROM break_glass WHERE user_name = $1 AND patient_key = $2 AND expires > $3";
        Ok(self.first(sql!(query, user, key, now)).await?.map(|(expires,)| expires))
    }

    pub fn break_glass(&self, user: &str, key: &str, expires: i64) -> Changes {
        let upsert = "INSERT INTO break_glass (user_name, patient_key, expires) VALUES ($1, $2, $3) \
                      ON CONFLICT (user_name, patient_key) DO UPDATE SET expires = $3";
        Changes::of([sql!(upsert, user, key, expires)])
    }
}
