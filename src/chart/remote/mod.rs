//! Charts on a live FHIR server. Servers ignore parameters, so nothing that one returns is taken on trust.

mod http;
mod notes;

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, stream};
pub use http::Server;
use http::{Failure, Found};

use super::{
    entry::Record,
    fhir::{
        self, Head, Resource,
        reference::{Literal, id_of},
    },
    patients::Wanted,
    shelf::{Fetched, Section},
};
use crate::{
    access::smart::Grant,
    domain::{
        error::{Error, Result},
        patient::Patient,
        text::push_new,
    },
};

const PARALLEL_REQUESTS: usize = 4;
const MOST_LINKS: usize = 200;
const MOST_PAGES: usize = 100;
/// For servers that refuse an Observation search with no code or category. Every server has the first two.
const CATEGORIES: [&str; 7] = ["laboratory", "vital-signs", "social-history", "survey", "exam", "imaging", "procedure"];

impl Server<'_> {
    pub async fn patient(&self, id: &str) -> Result<Patient> {
        let json = match self.read("Patient", id).await {
            Err(Failure::Status(404 | 410)) => return Err(Error::NotFound("patient")),
            other => other.map_err(|failure| failure.about("The patient"))?,
        };
        let head: Head = serde_json::from_str(&json).unwrap_or_default();
        if head.resource_type != "Patient" || head.id.as_deref() != Some(id) {
            return Err(Error::NotFound("patient"));
        }
        fhir::patient::parse(&json, self.base, id).map_err(|_| Failure::Malformed.about("The patient"))
    }

    pub(super) async fn search_patients(&self, wanted: &Wanted) -> Result<Vec<Patient>> {
        let born = wanted.born.map(|day| day.to_string());
        let by_name = wanted
            .names
            .iter()
            .map(|name| ("name", name.as_str()))
            .chain(born.iter().map(|day| ("birthdate", day.as_str())));
        let searches = [by_name.collect(), vec![("identifier", wanted.text.as_str())]];
        let (mut patients, mut failures) = (Vec::new(), Vec::new());
        for parameters in &searches {
            match self.search("Patient", parameters, 2).await {
                Ok(found) => {
                    let parse =
                        |(head, json): &(Head, String)| fhir::patient::parse(json, self.base, head.id.as_deref()?).ok();
                    let found =
                        found.resources.iter().filter(|(head, _)| head.resource_type == "Patient").filter_map(parse);
                    found
                        .filter(|patient| wanted.matches(patient))
                        .for_each(|patient| push_new(&mut patients, patient));
                }
                Err(failure) => failures.push(failure),
            }
        }
        // Many servers refuse one of the two searches as badly formed; any other failure hides patients.
        match failures
            .iter()
            .find(|failure| failures.len() == searches.len() || !matches!(failure, Failure::Status(400)))
        {
            Some(failure) if patients.is_empty() => Err(failure.about("Patients")),
            _ => Ok(patients),
        }
    }

    pub async fn section(&self, patient: &Patient, section: Section) -> Result<Fetched> {
        let searches = section.resource_types().iter().map(|kind| self.search_chart(kind, &patient.fhir_id));
        let (mut all, mut answered) = (Found::default(), false);
        for (index, (kind, found)) in
            section.resource_types().iter().zip(futures_util::future::join_all(searches).await).enumerate()
        {
            match found {
                Ok(found) => {
                    all.extend(found);
                    answered = true;
                }
                // US Core servers need not offer MedicationStatement at all.
                Err(Failure::Status(404)) if index > 0 && section == Section::Medicines => {}
                Err(failure) => all.shortfalls.push(failure.about(&format!("{kind} records")).to_string()),
            }
        }
        if !answered {
            return Err(Error::Unavailable(all.shortfalls.join(" ")));
        }
        let (mut records, mut included, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
        for (head, json) in all.resources {
            let source = format!("{}/{}", head.resource_type, id_of(head.id.as_deref(), None, &json));
            if Section::of(&head.resource_type) != Some(section) {
                included.insert(source, json);
            } else if let Some(subject) = self.subject(&head).filter(|_| seen.insert(source.clone())) {
                records.push(Record { source, subject, json, ..Record::default() });
            }
        }
        // Before following links, so that another patient's record causes no request.
        records.retain(|record| record.subject == patient.fhir_id);
        self.resolve_links(&mut records, included).await;
        Ok(Fetched { records, shortfalls: all.shortfalls, ..Fetched::default() })
    }

    fn local<'r>(&self, reference: &'r str) -> Option<Literal<'r>> {
        Literal::parse(reference).filter(|literal| literal.base.is_none_or(|base| base == self.base))
    }

    fn subject(&self, head: &Head) -> Option<String> {
        let subject = self.local(head.subject.first()?.reference.as_ref()?)?;
        (subject.resource_type == "Patient").then(|| subject.id.to_owned())
    }

    async fn search_chart(&self, kind: &str, patient_id: &str) -> Result<Found, Failure> {
        let patient = ("patient", patient_id);
        let mut found = match self.search(kind, &[patient, ("_count", "200")], MOST_PAGES).await {
            Err(Failure::Status(400 | 422)) if kind == "Observation" => self.search_by_category(patient_id).await?,
            Err(Failure::Status(400 | 422)) if kind.starts_with("Medication") => {
                self.search(kind, &[patient, ("status", "active,on-hold,stopped,completed,unknown")], MOST_PAGES)
                    .await?
            }
            other => other?,
        };
        if self.grant(kind, 's') != Grant::Full {
            found.shortfalls.push(format!("The EHR granted only some {kind} records, so this may be incomplete."));
        }
        Ok(found)
    }

    async fn search_by_category(&self, patient_id: &str) -> Result<Found, Failure> {
        let search = |index: usize| async move {
            self.search(
                "Observation",
                &[("patient", patient_id), ("category", CATEGORIES[index]), ("_count", "200")],
                MOST_PAGES,
            )
            .await
        };
        let searches: Vec<_> =
            stream::iter(0..CATEGORIES.len()).map(search).buffered(PARALLEL_REQUESTS).collect().await;
        let mut all = Found::default();
        for (index, found) in searches.into_iter().enumerate() {
            match found {
                Ok(found) => all.extend(found),
                Err(failure) if index == 0 => return Err(failure),
                Err(Failure::Status(400 | 422)) if index > 1 => {}
                Err(failure) => all
                    .shortfalls
                    .push(failure.about(&format!("Results of the kind {}", CATEGORIES[index])).to_string()),
            }
        }
        Ok(all)
    }

    /// A link that cannot be followed leaves its medicine unnamed or its attachment unread, and the entry says so.
    async fn resolve_links(&self, records: &mut [Record], mut known: HashMap<String, String>) {
        let link = |record: &Record| {
            let resource = Resource::parse(&record.json).ok()?;
            let target = self
                .local(resource.link()?)
                .filter(|target| ["Medication", "Binary"].contains(&target.resource_type))?;
            Some((target.relative(), target.resource_type.to_owned(), target.id.to_owned()))
        };
        let links: Vec<_> = records.iter().map(link).collect();
        let mut missing = Vec::new();
        links
            .iter()
            .flatten()
            .filter(|link| !known.contains_key(&link.0))
            .for_each(|link| push_new(&mut missing, link.clone()));
        let read = |(reference, kind, id): (String, String, String)| async move {
            Some((reference, self.read(&kind, &id).await.ok()?))
        };
        let fetched: Vec<_> =
            stream::iter(missing.into_iter().take(MOST_LINKS)).map(read).buffered(PARALLEL_REQUESTS).collect().await;
        known.extend(fetched.into_iter().flatten());
        for (record, link) in records.iter_mut().zip(links) {
            record.linked = link.and_then(|(reference, ..)| known.get(&reference).cloned());
        }
    }
}
