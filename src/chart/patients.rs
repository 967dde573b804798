//! Finding, opening and erasing patients.

use super::{Charts, Section, entry::Record, remote::Server};
use crate::{
    access::{Admin, Clinician, PatientScope},
    audit::Kind,
    domain::{
        error::{Error, Result},
        patient::{IMPORTED, Patient},
        text::{fold, split_words},
    },
    store::Changes,
};

const MOST_SHOWN: usize = 25;
const MOST_CANDIDATES: i64 = 400;
/// A name is indexed by its prefixes of these lengths, and whole.
const PREFIXES: [usize; 4] = [2, 3, 4, 6];

pub struct FoundPatients {
    /// Each with its key.
    pub patients: Vec<(String, Patient)>,
    pub has_more: bool,
}

fn name_words(patient: &Patient) -> Vec<String> {
    patient.names().flat_map(|name| split_words(&fold(name)).map(str::to_owned).collect::<Vec<_>>()).collect()
}

pub(super) fn identifier_term(value: &str) -> String {
    format!("id {}", split_words(&fold(value)).collect::<String>())
}

fn identifier_terms(patient: &Patient) -> impl Iterator<Item = String> {
    patient
        .identifiers
        .iter()
        .map(|identifier| &identifier.value)
        .chain([&patient.fhir_id])
        .map(|value| identifier_term(value))
}

fn name_term(word: &str, length: usize) -> String {
    format!("name {}", word.chars().take(length).collect::<String>())
}

/// What a patient is indexed under. Only keyed hashes of these are stored.
pub fn search_terms(patient: &Patient) -> Vec<String> {
    let names = name_words(patient)
        .into_iter()
        .flat_map(|word| PREFIXES.into_iter().chain([usize::MAX]).map(move |length| name_term(&word, length)));
    let born = patient.birth_date.iter().map(|date| format!("born {}", date.first_day()));
    let mut terms: Vec<String> = names.chain(born).chain(identifier_terms(patient)).collect();
    terms.sort();
    terms.dedup();
    terms
}

/// The name prefixes and the birth date in what was typed.
pub(super) struct Wanted {
    pub names: Vec<String>,
    pub born: Option<chrono::NaiveDate>,
    pub text: String,
}

impl Wanted {
    fn parse(text: &str) -> Result<Self> {
        let date = super::question::find_date(text)?;
        let rest = date
            .as_ref()
            .map_or_else(|| text.to_owned(), |(_, at)| format!("{} {}", &text[..at.start], &text[at.end..]));
        let mut names: Vec<String> = split_words(&fold(&rest)).take(6).map(str::to_owned).collect();
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Ok(Self { names, born: date.map(|(day, _)| day), text: text.trim().to_owned() })
    }

    pub fn matches(&self, patient: &Patient) -> bool {
        let theirs = name_words(patient);
        let by_name = self.names.iter().all(|name| theirs.iter().any(|word| word.starts_with(name)));
        let by_birth =
            self.born.is_none_or(|born| patient.birth_date.as_ref().is_some_and(|date| date.first_day() == born));
        by_name && by_birth || identifier_terms(patient).any(|term| term == identifier_term(&self.text))
    }

    /// Searches of the index to try, the most exact first.
    fn lookups(&self) -> [Vec<String>; 3] {
        let born = || self.born.iter().map(|day| format!("born {day}"));
        let prefix =
            |name: &String| Some(name_term(name, *PREFIXES.iter().rfind(|length| **length <= name.chars().count())?));
        let whole = self.names.iter().map(|name| name_term(name, usize::MAX));
        [
            vec![identifier_term(&self.text)],
            born().chain(whole).collect(),
            born().chain(self.names.iter().filter_map(prefix)).collect(),
        ]
    }
}

impl Charts {
    /// By name, birth date or identifier. With no text, some of the imported patients.
    pub async fn search(&self, clinician: &Clinician, text: &str) -> Result<FoundPatients> {
        if clinician.only_patient().is_some() {
            return Err(Error::Forbidden("This launch reaches one patient only."));
        }
        let (wanted, mut changes) = (Wanted::parse(text)?, Changes::default());
        let mut patients = match &self.access.fhir_url {
            Some(_) if wanted.text.is_empty() => Vec::new(),
            Some(base) => {
                let found = Server::new(&self.access, clinician, base).search_patients(&wanted).await?;
                let mut keyed = Vec::new();
                for patient in found.into_iter().take(MOST_SHOWN + 1) {
                    changes = changes.and(self.store.save_patient(&patient, &search_terms(&patient))?);
                    keyed.push((self.store.patient_key(base, &patient.fhir_id), patient));
                }
                keyed
            }
            None => self.search_imported(&wanted).await?,
        };
        let has_more = patients.len() > MOST_SHOWN;
        patients.truncate(MOST_SHOWN);
        patients.sort_by_cached_key(|(_, patient)| patient.name());
        let shown = patients.iter().map(|(_, patient)| format!("Patient/{}", patient.fhir_id)).collect();
        self.journal
            .commit(vec![clinician.event(Kind::PatientSearch).free_text("query", text).resources(shown)], changes)
            .await?;
        Ok(FoundPatients { patients, has_more })
    }

    async fn search_imported(&self, wanted: &Wanted) -> Result<Vec<(String, Patient)>> {
        if wanted.text.is_empty() {
            return self.store.patients_with(&[], MOST_SHOWN as i64 + 1).await;
        }
        let mut found: Vec<(String, Patient)> = Vec::new();
        for terms in wanted.lookups().iter().filter(|terms| !terms.is_empty()) {
            // Nearly every candidate matches, so a small first read is usually enough.
            for limit in [MOST_SHOWN as i64 + 1, MOST_CANDIDATES] {
                let candidates = self.store.patients_with(terms, limit).await?;
                let exhausted = (candidates.len() as i64) < limit;
                for (key, patient) in candidates {
                    if patient.source == IMPORTED
                        && wanted.matches(&patient)
                        && found.iter().all(|(known, _)| *known != key)
                    {
                        found.push((key, patient));
                    }
                }
                if found.len() > MOST_SHOWN {
                    return Ok(found);
                } else if exhausted {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// The keys and FHIR ids of the patients with exactly this identifier. An admin learns no name from it.
    pub async fn identify(&self, admin: &Admin, identifier: &str) -> Result<Vec<(String, String)>> {
        let term = identifier_term(identifier);
        let mut found = self.store.patients_with(std::slice::from_ref(&term), MOST_SHOWN as i64).await?;
        found.retain(|(_, patient)| identifier_terms(patient).any(|theirs| theirs == term));
        self.journal
            .record(admin.event(Kind::AuditView).reason("patient look-up").free_text("identifier", identifier))
            .await?;
        let mut found: Vec<_> = found.into_iter().map(|(key, patient)| (key, patient.fhir_id)).collect();
        // An erased patient's events outlive the chart, and are still found by the FHIR id.
        let erased = self.store.patient_key(self.access.default_source(), identifier.trim());
        let filter = crate::audit::Filter { patient: Some(erased.clone()), ..Default::default() };
        if found.is_empty() && !self.journal.page(&filter, 1).await?.events.is_empty() {
            found.push((erased, identifier.trim().to_owned()));
        }
        Ok(found)
    }

    /// A live patient is fetched anew, so that a changed name or restriction takes effect.
    pub async fn open_by_id(&self, clinician: &Clinician, fhir_id: &str) -> Result<PatientScope> {
        let source = clinician.launch().map_or(self.access.default_source(), |launch| launch.issuer());
        let key = self.store.patient_key(source, fhir_id);
        if source != IMPORTED && clinician.only_patient().is_none_or(|only| only == key) {
            let patient = Server::new(&self.access, clinician, source).patient(fhir_id).await?;
            if self.store.patient(&key).await?.is_none_or(|row| row.patient != patient) {
                self.store.commit(self.store.save_patient(&patient, &search_terms(&patient))?).await?;
            }
        }
        self.access.open_patient(clinician, &key).await
    }

    /// Erases a chart with its threads, logs, drafts and stored bodies. The audit rows stay.
    pub async fn erase(&self, admin: &Admin, source: &str, fhir_id: &str) -> Result<()> {
        let key = self.store.patient_key(source, fhir_id);
        self.store.patient(&key).await?.ok_or(Error::NotFound("patient"))?;
        let mut erased = self.store.erase_patient(&key);
        for (_, document) in self.store.resources(&key, Section::Documents as i64, None, u32::MAX).await?.contents {
            let binary = Record::from_bytes(document)?.wanted;
            erased = binary
                .iter()
                .fold(erased, |erased, (reference, folder)| erased.and(self.store.erase_shared(reference, *folder)));
        }
        self.journal.commit(vec![admin.event(Kind::PatientDeleted).patient(&key, fhir_id)], erased).await
    }
}
