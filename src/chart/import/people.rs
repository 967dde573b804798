//! Whose resources these are, and keeping apart two people who have one id.

use std::{collections::HashMap, sync::Arc};

use tokio::runtime::Handle;

use super::{batch::Batch, items::Item, place::Place};
use crate::{
    chart::{fhir::reference::unversioned, patients::identifier_term},
    domain::{
        error::Result,
        patient::{IMPORTED, Identifier, Patient},
    },
    store::{Changes, Store},
};

const MOST_WITH_ONE_IDENTIFIER: i64 = 50;

struct Known {
    patient: Patient,
    /// `meta.lastUpdated`, or 0.
    updated: i64,
    /// Set if this import has brought the Patient.
    arrival: Option<Arrival>,
}

struct Arrival {
    folders: Arc<[i64]>,
    /// It came with none of its chart, as in a bulk export.
    is_alone: bool,
    /// It is older than the stored one, and so is its export.
    is_outdated: bool,
}

/// A Patient that was not imported. Resources near it are taken to be that person's.
struct Refusal {
    folders: Arc<[i64]>,
    cause: Cause,
}

#[derive(PartialEq)]
enum Cause {
    Broken,
    SomeoneElse,
    /// Someone else, in an earlier import.
    Remembered,
}

pub enum Owner {
    Imported,
    Refused,
    Either,
}

pub struct People {
    store: Store,
    /// By FHIR id, with none for an id that is known not to be stored.
    known: HashMap<String, Option<Known>>,
    /// `system|value` or `urn:uuid:…` to FHIR id; none where two patients share it.
    aliases: HashMap<String, Option<String>>,
    /// The same for identifiers that were looked for among the stored patients.
    stored_aliases: HashMap<String, Option<String>>,
    /// By patient key.
    refusals: HashMap<String, Vec<Refusal>>,
    forgotten: Changes,
}

impl People {
    pub fn new(store: Store) -> Result<Self> {
        let mut refusals: HashMap<String, Vec<Refusal>> = HashMap::new();
        for (key, folder) in Handle::current().block_on(store.strangers())? {
            refusals.entry(key).or_default().push(Refusal { folders: [folder].into(), cause: Cause::Remembered });
        }
        let (known, aliases, stored_aliases, forgotten) = Default::default();
        Ok(Self { store, known, aliases, stored_aliases, refusals, forgotten })
    }

    fn key(&self, id: &str) -> String {
        self.store.patient_key(IMPORTED, id)
    }

    /// Reads what is stored under some ids, which is far quicker together than one by one.
    pub fn expect<'a>(&mut self, ids: impl Iterator<Item = &'a String>) -> Result<()> {
        let mut keys = Vec::new();
        for id in ids {
            if !self.known.contains_key(id) {
                self.known.insert(id.clone(), None);
                keys.push(self.key(id));
            }
        }
        for (patient, updated) in Handle::current().block_on(self.store.patients(&keys))? {
            self.known.insert(patient.fhir_id.clone(), Some(Known { patient, updated, arrival: None }));
        }
        Ok(())
    }

    /// False if the id is already another person's. The id must have been [expected](Self::expect).
    pub fn admit(
        &mut self,
        patient: Patient,
        item: &Item,
        place: &Place,
        is_alone: bool,
        batch: &mut Batch,
    ) -> Result<bool> {
        let (key, earlier) = (self.key(&item.id), self.known.get(&item.id).and_then(Option::as_ref));
        if earlier.is_some_and(|earlier| earlier.patient.is_someone_other_than(&patient)) {
            self.refusals
                .entry(key)
                .or_default()
                .push(Refusal { folders: place.folders.clone(), cause: Cause::SomeoneElse });
            return Ok(false);
        }
        let stored_at = earlier.map_or(0, |earlier| earlier.updated);
        let is_outdated = (1..stored_at).contains(&item.updated());
        let patient = earlier.filter(|_| is_outdated).map_or(patient, |earlier| earlier.patient.clone());
        if let Some(refusals) = self.refusals.get_mut(&key) {
            let is_replaced =
                |refusal: &mut Refusal| refusal.cause == Cause::Remembered && refusal.folders[0] == place.folder();
            if refusals.extract_if(.., is_replaced).count() > 0 {
                self.forgotten =
                    std::mem::take(&mut self.forgotten).and(self.store.forget_stranger(&key, place.folder()));
            }
        }
        let uuid = item.full_url.iter().map(|url| unversioned(url)).filter(|url| url.starts_with("urn:uuid:"));
        for alias in patient.identifiers.iter().map(Identifier::token).chain(uuid.map(str::to_owned)) {
            self.aliases.entry(alias).or_insert_with(|| Some(item.id.clone())).take_if(|id| *id != item.id);
        }
        let updated = item.updated().max(stored_at);
        batch.add_patient(key, &patient, updated)?;
        let arrival = Some(Arrival { folders: place.folders.clone(), is_alone, is_outdated });
        let patient = Patient { contacts: Vec::new(), ..patient };
        self.known.insert(item.id.clone(), Some(Known { patient, updated, arrival }));
        Ok(true)
    }

    pub fn refuse_broken(&mut self, id: &str, place: &Place) {
        self.refusals
            .entry(self.key(id))
            .or_default()
            .push(Refusal { folders: [place.folder()].into(), cause: Cause::Broken });
    }

    /// Of the Patients that have this id, the one whose file lies nearest.
    pub fn owner(&self, id: &str, place: &Place) -> Owner {
        let Some(refusals) = (!self.refusals.is_empty()).then(|| self.refusals.get(&self.key(id))).flatten() else {
            return Owner::Imported;
        };
        let home = self.known.get(id).and_then(|known| known.as_ref()?.arrival.as_ref());
        let owner = |folder: &i64| {
            let is_home = home.is_some_and(|home| home.folders.contains(folder));
            match refusals.iter().any(|refusal| refusal.folders.contains(folder)) {
                true => Some(if is_home { Owner::Either } else { Owner::Refused }),
                false => is_home.then_some(Owner::Imported),
            }
        };
        place.folders.iter().find_map(owner).unwrap_or(Owner::Imported)
    }

    pub fn by_uuid(&self, urn: &str) -> Option<String> {
        self.aliases.get(urn).cloned().flatten()
    }

    /// The one patient, of this import or an earlier one, who has the identifier `system|value`.
    pub fn by_identifier(&mut self, token: &str) -> Result<Option<String>> {
        if let Some(owner) = self.aliases.get(token).or_else(|| self.stored_aliases.get(token)) {
            return Ok(owner.clone());
        }
        let term = identifier_term(token.split_once('|').map_or(token, |(_, value)| value));
        let mut found = Handle::current().block_on(self.store.patients_with(&[term], MOST_WITH_ONE_IDENTIFIER))?;
        found.retain(|(_, patient)| {
            patient.source == IMPORTED && patient.identifiers.iter().any(|theirs| theirs.token() == token)
        });
        let owner = found.pop().filter(|_| found.is_empty()).map(|(_, patient)| patient.fhir_id);
        self.stored_aliases.insert(token.to_owned(), owner.clone());
        Ok(owner)
    }

    fn arrivals(&self) -> impl Iterator<Item = (&String, &Arrival)> {
        self.known.iter().filter_map(|(id, known)| Some((id, known.as_ref()?.arrival.as_ref()?)))
    }

    /// The ids of the patients whose charts are spread over a folder's files.
    pub fn spread_over(&self, folder: i64) -> impl Iterator<Item = &String> {
        self.arrivals()
            .filter(move |(_, arrival)| arrival.is_alone && arrival.folders.first() == Some(&folder))
            .map(|(id, _)| id)
    }

    /// The ids of the patients for whom this import is the newest export.
    pub fn renewed(&self) -> impl Iterator<Item = &String> {
        self.arrivals().filter(|(_, arrival)| !arrival.is_outdated).map(|(id, _)| id)
    }

    /// What later imports from the same folders must know.
    pub fn to_remember(&self) -> Changes {
        let strangers = self.refusals.iter().flat_map(|(key, refusals)| {
            refusals
                .iter()
                .filter(|refusal| refusal.cause == Cause::SomeoneElse)
                .map(move |refusal| (key, refusal.folders[0]))
        });
        strangers.fold(self.forgotten.clone(), |all, (key, folder)| all.and(self.store.remember_stranger(key, folder)))
    }
}
