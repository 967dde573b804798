//! Importing one JSON document: a Bundle or a single resource.

use std::collections::{HashMap, HashSet};

use super::{
    Report,
    batch::Batch,
    items::{Contents, Fault, Item},
    losses::Losses,
    people::{Owner, People},
    place::Place,
    report::count,
};
use crate::{
    chart::{
        Section,
        entry::{Record, strand},
        fhir::{
            self, Reference, Resource,
            reference::{Literal, id_of, target_id, unversioned},
        },
    },
    domain::{error::Result, patient::IMPORTED},
    regex,
};

const SOMEONE_ELSE: &str = "its patient is broken, or has the id of a different person who was imported earlier";

/// What a document's references can point at: its own Patients, Medications and Binaries.
#[derive(Default)]
struct Targets<'a> {
    by_reference: HashMap<String, &'a Item<'a>>,
    /// Whether each of its Patients was imported, by id.
    patients: HashMap<&'a str, bool>,
}

pub struct Importer {
    pub batch: Batch,
    report: Report,
    people: People,
    losses: Losses,
}

/// What is left to do once every file is read.
pub struct Outcome {
    pub report: Report,
    /// The FHIR ids of the patients whose charts the export may replace.
    pub renewed: Vec<String>,
    /// The names of the files and searches that were read whole.
    pub whole: Vec<String>,
}

impl Importer {
    pub fn new(batch: Batch) -> Result<Self> {
        Ok(Self {
            people: People::new(batch.store.clone())?,
            batch,
            report: Report::default(),
            losses: Losses::default(),
        })
    }

    /// `cause` says why the rest of the file was not read, if it was not.
    pub fn end_file(&mut self, place: &Place, cause: Option<String>) {
        if let Some(cause) = cause {
            self.report.lose(cause, place);
            self.losses.lose(place, HashSet::new());
        }
        self.losses.end_file(place);
    }

    pub fn finish(mut self) -> Result<Outcome> {
        let whole = self.losses.finish(&self.people, &mut self.batch, &mut self.report)?;
        self.batch.finish(self.people.to_remember())?;
        Ok(Outcome { report: self.report, renewed: self.people.renewed().cloned().collect(), whole })
    }

    pub fn documents(&mut self, documents: &[(Vec<u8>, Place)]) -> Result<()> {
        let mut parsed = Vec::with_capacity(documents.len());
        for (bytes, place) in documents {
            match std::str::from_utf8(bytes) {
                Ok(json) => {
                    let contents = Contents::of(json.trim(), place);
                    // A last line that stops in the middle is a file that was cut off, with who knows what after it.
                    if !json.ends_with('\n') && matches!(contents.faults[..], [Fault::Unfinished(_)]) {
                        self.losses.lose(place, HashSet::new());
                    }
                    parsed.push((contents, place));
                }
                Err(_) => {
                    self.unreadable(&String::from_utf8_lossy(bytes), "not UTF-8 text, which FHIR requires", place)?
                }
            }
        }
        let items = parsed.iter().flat_map(|(contents, _)| &contents.items);
        self.people.expect(items.filter(|item| item.is("Patient")).map(|item| &item.id))?;
        parsed.iter().try_for_each(|(contents, place)| self.document(contents, place))
    }

    fn document(&mut self, contents: &Contents, place: &Place) -> Result<()> {
        let items = &contents.items;
        if let Some(older) = items.iter().find(|item| item.is_older_fhir()) {
            // With its own Patient it is a chart apart. Without, it is missing from one that may be here.
            let text = if items.iter().any(|item| item.is("Patient")) { "" } else { &older.json };
            return self.unreadable(text, "DSTU2 or STU3, where only FHIR R4 is read", place);
        }
        self.report.found_fhir |= !items.is_empty() || contents.has_empty_bundle;
        let in_chart = items.iter().find(|item| Section::of(&item.head.resource_type).is_some());
        let mut targets = Targets::default();
        for item in items.iter().filter(|item| ["Patient", "Medication", "Binary"].iter().any(|kind| item.is(kind))) {
            let names = item.full_url.iter().map(|url| unversioned(url).to_owned()).chain([item.source()]);
            targets.by_reference.extend(names.map(|name| (name, item)));
            if item.is("Patient") {
                let is_admitted = self.patient(item, place, in_chart.is_none())?;
                *targets.patients.entry(&item.id).or_insert(true) &= is_admitted;
            }
        }
        for fault in &contents.faults {
            match fault {
                Fault::NotFhir(cause) => self.report.skip(*cause, place.file()),
                Fault::Xml => self.report.lose("XML, where only FHIR JSON is read", place),
                Fault::Unreadable(text, cause) => self.unreadable(text, cause, place)?,
                Fault::Unfinished(text) => self.unreadable(text, "not valid JSON", place)?,
            }
        }
        // A history lists the newest version first, and the last one stored wins.
        let mut subjects = HashSet::new();
        let (mut in_order, mut seen) = (Vec::from_iter(items), HashMap::new());
        in_order.sort_by_key(|item| item.head.meta.version_id.as_ref().and_then(|version| version.parse::<u64>().ok()));
        for item in in_order {
            let twin = (items.len() > 1).then(|| seen.insert((&item.head.resource_type, &item.id), item)).flatten();
            if twin.is_some_and(|twin| displaces(item, twin)) {
                self.unreadable(&item.json, "two different resources with one id, of which the later is kept", place)?;
            }
            subjects.extend(self.resource(item, &targets, place)?.filter(|_| contents.has_next_page.is_some()));
        }
        if let Some((has_next, first)) = contents.has_next_page.zip(in_chart) {
            self.losses.note_page(&first.head.resource_type, subjects, has_next, place);
        }
        Ok(())
    }

    /// Reports text that could not be parsed, and marks the charts that it may have been part of as incomplete.
    fn unreadable(&mut self, text: &str, cause: &str, place: &Place) -> Result<()> {
        self.report.lose(cause, place);
        let field = |pattern: &regex::Regex| Some(pattern.captures(text)?.get(1)?.as_str());
        let kind = field(regex!(r#""resourceType"\s*:\s*"(\w+)""#)).filter(|kind| Section::of(kind).is_some());
        let subjects = regex!(r#""(?:subject|patient|beneficiary)"\s*:[^}]*?(?:Patient/|urn:uuid:)([A-Za-z0-9._-]+)""#);
        let ids = subjects.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
        let patients: HashSet<String> =
            ids.map(|id| self.people.by_uuid(&format!("urn:uuid:{id}")).unwrap_or_else(|| id.to_owned())).collect();
        match kind.zip(field(regex!(r#""id"\s*:\s*"([^"]+)""#))) {
            Some((kind, id)) if !patients.is_empty() => {
                patients.iter().try_for_each(|patient| self.batch.add_gap(patient, &format!("{kind}/{id}")))?
            }
            _ if kind.is_some() || !patients.is_empty() => self.losses.lose(place, patients),
            _ => {}
        }
        Ok(())
    }

    /// Whether the patient's resources may be imported.
    fn patient(&mut self, item: &Item, place: &Place, is_alone: bool) -> Result<bool> {
        let patient = match fhir::patient::parse(&item.json, IMPORTED, &item.id) {
            Ok(patient) => patient,
            Err(cause) => {
                self.report.lose(format!("a Patient that is broken: {cause}"), place);
                self.people.refuse_broken(&item.id, place);
                return Ok(false);
            }
        };
        let is_admitted = self.people.admit(patient, item, place, is_alone, &mut self.batch)?;
        match is_admitted {
            true => count(&mut self.report.loaded, "Patient"),
            false => self.report.skip(SOMEONE_ELSE, place.file()),
        }
        Ok(is_admitted)
    }

    /// Returns the FHIR id of the patient whose chart it went into.
    fn resource(&mut self, item: &Item, targets: &Targets, place: &Place) -> Result<Option<String>> {
        let kind = item.head.resource_type.as_str();
        let Some(section) = Section::of(kind) else {
            match kind {
                "Patient" => {}
                "Medication" | "Binary" => {
                    // Beside a Patient it is that patient's own, and is stored with whatever refers to it.
                    if targets.patients.is_empty() {
                        self.batch.add_shared(item.source(), place.folder(), &item.json)?;
                    }
                    count(&mut self.report.loaded, kind);
                }
                _ => count(&mut self.report.unused, kind),
            }
            return Ok(None);
        };
        let reference = item.head.subject.first();
        let Some(subject) = reference.map(|subject| self.subject(subject, targets)).transpose()?.flatten() else {
            self.report.lose(format!("{kind} that is not about a known patient"), place);
            // With no reference at all it may well be about a patient that it came with.
            let beside = targets.patients.iter().filter(|(_, is_admitted)| **is_admitted);
            let mut beside =
                beside.filter(|_| reference.is_none_or(|to| to.reference.is_none() && to.identifier.is_none()));
            return beside.try_for_each(|(patient, _)| self.batch.add_gap(patient, &item.source())).map(|()| None);
        };
        let beside = |is_admitted: &bool| if *is_admitted { Owner::Imported } else { Owner::Refused };
        match targets.patients.get(&*subject).map_or_else(|| self.people.owner(&subject, place), beside) {
            Owner::Imported => {}
            Owner::Refused => {
                self.report.skip(SOMEONE_ELSE, place.file());
                return Ok(None);
            }
            Owner::Either => {
                self.report.lose("two people in its folder have its patient's id", place.file());
                self.losses.lose(place, [subject].into());
                return Ok(None);
            }
        }
        self.losses.note_subject(&subject);
        let resource = match Resource::parse(&item.json) {
            Ok(resource) => resource,
            Err(cause) => {
                self.report.skip(format!("{kind} that is broken: {cause}"), place);
                return self.batch.add_gap(&subject, &item.source()).map(|()| None);
            }
        };
        let mut record = Record { source: item.source(), subject, ..Record::default() };
        if let Some(link) = resource.link() {
            let shared = if section == Section::Medicines { "Medication" } else { "Binary" };
            let relative = target_id(link).map(|id| format!("{shared}/{id}"));
            let local =
                targets.by_reference.get(unversioned(link)).or_else(|| targets.by_reference.get(relative.as_ref()?));
            record.linked = local.map(|target| target.json.to_string());
            record.wanted = relative.filter(|_| local.is_none()).map(|relative| (relative, place.folder()));
        }
        count(&mut self.report.loaded, kind);
        self.batch.add_resource(&record, &item.json, section, strand::of(&resource), item.updated())?;
        Ok(Some(record.subject))
    }

    /// The FHIR id of the patient that a reference of any form points at.
    fn subject(&mut self, subject: &Reference, targets: &Targets) -> Result<Option<String>> {
        let Some(reference) = subject.reference.as_deref().map(unversioned) else {
            let token =
                subject.identifier.clone().and_then(fhir::patient::identifier).map(|identifier| identifier.token());
            return token.map_or(Ok(None), |token| self.people.by_identifier(&token));
        };
        if let Some(target) = targets.by_reference.get(reference) {
            return Ok(target.is("Patient").then(|| target.id.clone()));
        }
        if let Some(query) = reference.strip_prefix("Patient?") {
            let token = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "identifier");
            return token.map_or(Ok(None), |(_, token)| self.people.by_identifier(&token));
        }
        if let Some(uuid) = reference.strip_prefix("urn:uuid:") {
            return Ok(self.people.by_uuid(reference).or_else(|| Some(id_of(Some(uuid), None, ""))));
        }
        // The same id on another server is another person.
        let is_ours = |literal: &Literal| {
            let our_base = || Literal::parse(targets.by_reference.get(&literal.relative())?.full_url.as_ref()?)?.base;
            literal.resource_type == "Patient"
                && literal.base.is_none_or(|theirs| our_base().is_none_or(|ours| theirs == ours))
        };
        Ok(Literal::parse(reference).filter(is_ours).map(|literal| id_of(Some(literal.id), None, "")))
    }
}

/// Whether a resource with an earlier one's id is about something else, and not a new version of it.
fn displaces(later: &Item, earlier: &Item) -> bool {
    let is_versioned = [later, earlier].iter().any(|item| item.updated() > 0 || item.head.meta.version_id.is_some());
    let about = |item: &Item| {
        let resource = Resource::parse(&item.json).ok()?;
        let date = resource.recorded_date().filter(|_| !is_versioned).cloned();
        Some((item.head.subject.first()?.reference.clone(), (resource.code.label(), date)))
    };
    about(later).zip(about(earlier)).is_some_and(|(later, earlier)| later.0 == earlier.0 && later.1 != earlier.1)
}
