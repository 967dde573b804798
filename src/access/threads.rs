//! A conversation belongs to its author alone, and to one patient for good.

use std::collections::HashMap;

use serde::de::DeserializeOwned;

use super::{Access, Clinician, PatientScope};
use crate::{
    audit::{Event, Kind},
    domain::{
        chat::Turn,
        error::{Error, Result},
        patient::Patient,
    },
    store::{Changes, random_id, threads::ThreadSummary},
};

/// Proof that a thread is the caller's, and that they may still read its patient.
#[derive(Clone)]
pub struct Thread {
    id: String,
    scope: Option<PatientScope>,
}

impl Thread {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn scope(&self) -> Option<&PatientScope> {
        self.scope.as_ref()
    }

    /// Names this thread and its patient in an event.
    pub fn about(&self, event: Event) -> Event {
        self.scope.iter().fold(event.thread(Some(&self.id)), |event, scope| scope.about(event))
    }
}

impl Access {
    /// The thread exists once the changes are committed.
    pub fn start_thread(&self, clinician: &Clinician, scope: Option<PatientScope>) -> (Thread, Changes) {
        let id = random_id();
        let added =
            self.store.add_thread(&id, clinician.name(), scope.as_ref().map(PatientScope::key), clinician.origin().now);
        (Thread { id, scope }, added)
    }

    /// The thread, and what its last turn left for the next.
    pub async fn open_thread<M: DeserializeOwned>(
        &self,
        clinician: &Clinician,
        id: &str,
    ) -> Result<(Thread, Option<M>)> {
        let Some(row) = self.store.thread(id, clinician.name()).await? else {
            self.journal.record(clinician.event(Kind::AccessDenied).reason("a thread that is not this user's")).await?;
            return Err(Error::NotFound("conversation"));
        };
        let scope = match row.patient {
            Some(patient) => Some(self.scope(clinician, patient).await?),
            None => None,
        };
        Ok((Thread { id: id.to_owned(), scope }, row.memory))
    }

    pub async fn thread(&self, clinician: &Clinician, id: &str) -> Result<Thread> {
        Ok(self.open_thread::<serde::de::IgnoredAny>(clinician, id).await?.0)
    }

    /// Answers quote the chart, so reading them again is audited too.
    pub async fn read_thread(&self, clinician: &Clinician, thread: &Thread, most_turns: i64) -> Result<Vec<Turn>> {
        let turns = self.store.turns(thread.id(), clinician.name(), most_turns).await?;
        self.journal.record(thread.about(clinician.event(Kind::ThreadView))).await?;
        Ok(turns)
    }

    pub async fn delete_thread(&self, clinician: &Clinician, thread: &Thread) -> Result<()> {
        self.journal
            .commit(vec![thread.about(clinician.event(Kind::ThreadDeleted))], self.store.delete_thread(thread.id()))
            .await
    }

    /// The caller's threads that this sign-in reaches, and the cursor of the next page. A restricted patient's have no title.
    pub async fn history(
        &self,
        clinician: &Clinician,
        before: i64,
        limit: i64,
    ) -> Result<(Vec<(ThreadSummary, Option<Patient>)>, Option<i64>)> {
        let threads = self.store.threads(clinician.name(), clinician.only_patient(), before, limit).await?;
        let next = threads.get(limit as usize - 1).map(|last| last.created);
        let keys: Vec<String> = threads.iter().filter_map(|thread| thread.patient_key.clone()).collect();
        let patients: HashMap<_, _> = self
            .store
            .patients(&keys)
            .await?
            .into_iter()
            .map(|(patient, _)| (self.store.patient_key(&patient.source, &patient.fhir_id), patient))
            .collect();
        let with_patient = |mut thread: ThreadSummary| {
            let Some(key) = &thread.patient_key else { return Some((thread, None)) };
            let patient = patients.get(key).filter(|patient| self.reaches(clinician, key, patient))?;
            if patient.restricted {
                thread.first_prompt = "Restricted chart".into();
            }
            Some((thread, Some(patient.clone())))
        };
        let shown = patients.values().map(|patient| format!("Patient/{}", patient.fhir_id)).collect();
        self.journal.record(clinician.event(Kind::ThreadView).reason("history").resources(shown)).await?;
        Ok((threads.into_iter().filter_map(with_patient).collect(), next))
    }
}
