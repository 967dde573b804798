//! Importing one JSON document: a Bundle or a single resource.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    path::Path,
};

use super::{Report, batch::Batch, report::count};
use crate::{
    chart::{
        Section,
        entry::{Record, strand},
        fhir::{
            self, Bundle, Head, Reference, Resource,
            reference::{Literal, id_of, target_id, unversioned},
        },
    },
    domain::{
        date::ClinicalDate,
        error::Result,
        patient::{IMPORTED, Patient},
    },
    regex,
};

const DEEPEST_BUNDLE: usize = 4;
const OLDER_FHIR: &str = "DSTU2 or STU3, where only FHIR R4 is read";
const SOMEONE_ELSE: &str = "its patient is broken, or has the id of a different person who was imported earlier";

#[derive(Clone)]
pub struct Place {
    pub file: String,
    pub folder: i64,
    pub line: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, " line {line}"))
    }
}

/// One resource of a document.
struct Item<'a> {
    json: &'a str,
    full_url: Option<String>,
    head: Head,
    id: String,
}

impl Item<'_> {
    fn updated(&self) -> i64 {
        self.head.meta.last_updated.as_deref().and_then(ClinicalDate::parse).map_or(0, |time| time.millis().max(1))
    }

    fn source(&self) -> String {
        format!("{}/{}", self.head.resource_type, self.id)
    }
}

/// What a document's references can point at: its own Patients, Medications and Binaries.
#[derive(Default)]
struct Targets<'a> {
    by_reference: HashMap<String, &'a Item<'a>>,
    refused: HashSet<String>,
    has_patient: bool,
}

pub struct Importer {
    batch: Batch,
    report: Report,
    /// Every patient met so far, by FHIR id, with its `meta.lastUpdated`.
    known: HashMap<String, (Patient, i64)>,
    /// `system|value` to FHIR id; none where two patients share it.
    identifiers: HashMap<String, Option<String>>,
    /// Ids whose Patient was refused in a folder, so that the folder's loose resources are refused too.
    refused: HashSet<(i64, String)>,
    imported: HashSet<String>,
}

impl Importer {
    pub fn new(batch: Batch) -> Self {
        let (report, known, identifiers, refused, imported) = Default::default();
        Self { batch, report, known, identifiers, refused, imported }
    }

    pub fn folder_hash(&self, folder: &Path) -> i64 {
        self.batch.store.keys.short_hash(&["folder", &folder.to_string_lossy()])
    }

    pub fn lose_file(&mut self, cause: &str, place: &Place) {
        self.report.lost_files = true;
        self.report.skip(cause, place);
    }

    pub fn finish(mut self) -> Result<(Report, Vec<String>)> {
        self.batch.flush()?;
        Ok((self.report, self.imported.iter().map(|id| self.batch.key(id)).collect()))
    }

    pub fn document(&mut self, bytes: &[u8], place: &Place) -> Result<()> {
        let Ok(json) = std::str::from_utf8(bytes).map(str::trim) else {
            return self.unreadable(&String::from_utf8_lossy(bytes), "not UTF-8 text, which FHIR requires", place);
        };
        let mut items = Vec::new();
        // A line is nearly always one resource and a file nearly always a Bundle, so each is tried as that first.
        match place.line {
            Some(_) => self.collect(json, None, place, 0, &mut items)?,
            None if json.starts_with('[') => match serde_json::from_str::<Vec<&serde_json::value::RawValue>>(json) {
                Ok(list) => list.iter().try_for_each(|raw| self.collect(raw.get(), None, place, 1, &mut items))?,
                Err(_) => self.unreadable(json, "not valid JSON", place)?,
            },
            None => match serde_json::from_str::<Bundle>(json) {
                Ok(bundle) if bundle.resource_type == "Bundle" => self.collect_entries(bundle, place, 0, &mut items)?,
                _ => self.collect(json, None, place, 0, &mut items)?,
            },
        }
        if items.iter().any(is_older_fhir) {
            self.lose_file(OLDER_FHIR, place);
            return Ok(());
        }
        self.report.found_fhir |= !items.is_empty();
        let mut targets = Targets {
            has_patient: items.iter().any(|item| item.head.resource_type == "Patient"),
            ..Targets::default()
        };
        for item in
            items.iter().filter(|item| ["Patient", "Medication", "Binary"].contains(&item.head.resource_type.as_str()))
        {
            targets.by_reference.extend(
                item.full_url
                    .iter()
                    .map(|url| unversioned(url).to_owned())
                    .chain([item.source()])
                    .map(|name| (name, item)),
            );
            if item.head.resource_type == "Patient" && !self.patient(item, place)? {
                targets.refused.insert(item.id.clone());
            }
        }
        // A history lists the newest version first, and the last one stored wins.
        let (mut in_order, mut seen) = (Vec::from_iter(&items), HashMap::new());
        in_order.sort_by_key(|item| item.head.meta.version_id.as_ref().and_then(|version| version.parse::<u64>().ok()));
        for item in in_order {
            let twin = seen.insert((&item.head.resource_type, &item.id), item);
            if twin.is_some_and(|twin| displaces(item, twin)) {
                self.unreadable(item.json, "two different resources with one id, of which the later is kept", place)?;
            }
            self.resource(item, &targets, place)?;
        }
        Ok(())
    }

    fn collect<'a>(
        &mut self,
        json: &'a str,
        full_url: Option<String>,
        place: &Place,
        depth: usize,
        items: &mut Vec<Item<'a>>,
    ) -> Result<()> {
        match serde_json::from_str::<Head>(json) {
            Ok(head) if head.resource_type == "Bundle" => match serde_json::from_str(json) {
                Ok(bundle) if depth < DEEPEST_BUNDLE => self.collect_entries(bundle, place, depth + 1, items)?,
                _ => self.unreadable(json, "a Bundle that is malformed or nested over 4 deep", place)?,
            },
            Ok(head) if regex!("^[A-Z][A-Za-z]{2,40}$").is_match(&head.resource_type) => {
                items.push(Item { id: id_of(head.id.as_deref(), full_url.as_deref(), json), json, full_url, head });
            }
            Ok(_) => self.report.skip("JSON that is not FHIR", &place.file),
            Err(_) if json.starts_with('<') => self.lose_file("XML, where only FHIR JSON is read", place),
            Err(_) if !json.contains("resourceType") => self.report.skip("not FHIR JSON", &place.file),
            Err(error) if error.is_data() => {
                self.unreadable(json, "its id, meta or subject has the wrong type", place)?
            }
            Err(error) if place.line.is_none() => {
                self.unreadable(json, &format!("not valid JSON at line {}", error.line()), place)?
            }
            Err(_) => self.unreadable(json, "not valid JSON", place)?,
        }
        Ok(())
    }

    fn collect_entries<'a>(
        &mut self,
        bundle: Bundle<'a>,
        place: &Place,
        depth: usize,
        items: &mut Vec<Item<'a>>,
    ) -> Result<()> {
        self.report.found_fhir = self.report.found_fhir || bundle.entry.as_ref().is_none_or(Vec::is_empty);
        let mut entries =
            bundle.entry.into_iter().flatten().filter_map(|entry| Some((entry.resource?.get(), entry.full_url)));
        entries.try_for_each(|(json, full_url)| self.collect(json, full_url, place, depth, items))
    }

    /// Reports text that could not be parsed, and marks the chart of each patient that it names as incomplete.
    fn unreadable(&mut self, text: &str, cause: &str, place: &Place) -> Result<()> {
        self.lose_file(cause, place);
        let field = |pattern: &regex::Regex| {
            pattern.captures(text).map_or("", |found| found.get(1).map_or("", |value| value.as_str()))
        };
        let source = format!(
            "{}/{}",
            field(regex!(r#""resourceType"\s*:\s*"(\w+)""#)),
            field(regex!(r#""id"\s*:\s*"([^"]+)""#))
        );
        let subjects = regex!(r#""(?:subject|patient|beneficiary)"\s*:[^}]*?(?:Patient/|urn:uuid:)([A-Za-z0-9._-]+)"#)
            .captures_iter(text);
        let patients: HashSet<&str> = subjects.filter_map(|found| Some(found.get(1)?.as_str())).collect();
        patients.into_iter().try_for_each(|patient| self.batch.add_gap(patient, &source))
    }

    /// Whether the patient's resources may be imported.
    fn patient(&mut self, item: &Item, place: &Place) -> Result<bool> {
        let patient = match fhir::patient::parse(item.json, IMPORTED, &item.id) {
            Ok(patient) => patient,
            Err(cause) => {
                self.lose_file(&format!("a Patient that is broken: {cause}"), place);
                self.refused.insert((place.folder, item.id.clone()));
                return Ok(false);
            }
        };
        let (key, updated) = (self.batch.key(&item.id), item.updated());
        let stored = match self.known.remove(&item.id) {
            None => self
                .batch
                .stored_patients(std::slice::from_ref(&key))?
                .pop()
                .map(|(_, patient, updated)| (patient, updated)),
            known => known,
        };
        let is_other = stored.as_ref().is_some_and(|(earlier, _)| earlier.is_someone_other_than(&patient));
        let current = match stored {
            Some(earlier) if is_other || (1..earlier.1).contains(&updated) => earlier,
            earlier => (patient, updated.max(earlier.map_or(0, |(_, updated)| updated))),
        };
        if is_other {
            self.report.skip(SOMEONE_ELSE, &place.file);
            self.refused.insert((place.folder, item.id.clone()));
        } else {
            for identifier in &current.0.identifiers {
                let owner = self
                    .identifiers
                    .entry(format!("{}|{}", identifier.system, identifier.value))
                    .or_insert_with(|| Some(item.id.clone()));
                owner.take_if(|id| *id != item.id);
            }
            self.batch.add_patient(key, current.0.clone(), current.1)?;
            self.imported.insert(item.id.clone());
            count(&mut self.report.loaded, "Patient");
        }
        self.known.insert(item.id.clone(), current);
        Ok(!is_other)
    }

    fn resource(&mut self, item: &Item, targets: &Targets, place: &Place) -> Result<()> {
        let kind = item.head.resource_type.as_str();
        let Some(section) = Section::of(kind) else {
            match kind {
                "Patient" => {}
                "Medication" | "Binary" => {
                    // Beside a Patient it is that patient's own, and is stored with whatever refers to it.
                    if !targets.has_patient {
                        self.batch.add_shared(item.source(), place.folder, item.json)?;
                    }
                    count(&mut self.report.loaded, kind);
                }
                _ => count(&mut self.report.unused, kind),
            }
            return Ok(());
        };
        let Some(subject) = item.head.subject.first().and_then(|subject| self.subject(subject, targets)) else {
            self.lose_file(&format!("{kind} that is not about a known patient"), place);
            return Ok(());
        };
        let is_here = targets.by_reference.contains_key(&format!("Patient/{subject}"));
        if if is_here {
            targets.refused.contains(&subject)
        } else {
            self.refused.contains(&(place.folder, subject.clone()))
        } {
            self.report.skip(SOMEONE_ELSE, &place.file);
            return Ok(());
        }
        let resource = match Resource::parse(item.json) {
            Ok(resource) => resource,
            Err(cause) => {
                self.report.skip(format!("{kind} that is broken: {cause}"), place);
                return self.batch.add_gap(&subject, &item.source());
            }
        };
        let mut record = Record { source: item.source(), subject, ..Record::default() };
        if let Some(link) = resource.link() {
            let shared = if section == Section::Medicines { "Medication" } else { "Binary" };
            let relative = target_id(link).map(|id| format!("{shared}/{id}"));
            let local =
                targets.by_reference.get(unversioned(link)).or_else(|| targets.by_reference.get(relative.as_ref()?));
            record.linked = local.map(|target| target.json.to_owned());
            record.wanted = relative.filter(|_| local.is_none()).map(|relative| (relative, place.folder));
        }
        count(&mut self.report.loaded, kind);
        self.batch.add_resource(&record, item.json, section, strand::of(&resource), item.updated())
    }

    /// The FHIR id of the patient that a reference of any form points at.
    fn subject(&self, subject: &Reference, targets: &Targets) -> Option<String> {
        let by_identifier = |token: &str| self.identifiers.get(token).cloned().flatten();
        let Some(reference) = subject.reference.as_deref().map(unversioned) else {
            let identifier = subject.identifier.as_ref()?;
            return by_identifier(&format!(
                "{}|{}",
                identifier.system.as_deref().unwrap_or_default(),
                identifier.value.as_deref()?
            ));
        };
        if let Some(target) = targets.by_reference.get(reference) {
            return (target.head.resource_type == "Patient").then(|| target.id.clone());
        }
        if let Some(query) = reference.strip_prefix("Patient?") {
            return form_urlencoded::parse(query.as_bytes())
                .find(|(name, _)| name == "identifier")
                .and_then(|(_, token)| by_identifier(&token));
        }
        if let Some(uuid) = reference.strip_prefix("urn:uuid:") {
            return Some(id_of(Some(uuid), None, ""));
        }
        let literal = Literal::parse(reference).filter(|literal| literal.resource_type == "Patient")?;
        // The same id on another server is another person.
        let our_base = targets
            .by_reference
            .get(&literal.relative())
            .and_then(|ours| Literal::parse(ours.full_url.as_ref()?)?.base);
        literal
            .base
            .zip(our_base)
            .is_none_or(|(theirs, ours)| theirs == ours)
            .then(|| id_of(Some(literal.id), None, ""))
    }
}

/// Whether a resource with an earlier one's id is about something else, and not a new version of it.
fn displaces(later: &Item, earlier: &Item) -> bool {
    let about = |item: &Item| {
        Some((item.head.subject.first()?.reference.clone(), Resource::parse(item.json).ok()?.code.label()))
    };
    about(later).zip(about(earlier)).is_some_and(|(later, earlier)| later.0 == earlier.0 && later.1 != earlier.1)
}

/// Types that R4 renamed, and DSTU2's list of family names.
fn is_older_fhir(item: &Item) -> bool {
    match item.head.resource_type.as_str() {
        "MedicationOrder" | "DiagnosticOrder" | "ProcedureRequest" | "ReferralRequest" | "Conformance" => true,
        "Patient" => regex!(r#""family"\s*:\s*\["#).is_match(item.json),
        "Condition" => regex!(r#""(dateRecorded|assertedDate)"\s*:"#).is_match(item.json),
        _ => false,
    }
}
