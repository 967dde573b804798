//! Lenient types for the few FHIR fields that we read. One struct serves every resource type.

mod lenient;
pub mod patient;
pub mod reference;

pub use lenient::{Concepts, Flag, Many, Number, Text};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Enough of a resource to tell what it is and whose.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    pub resource_type: String,
    pub id: Option<Text>,
    pub meta: Meta,
    #[serde(alias = "patient", alias = "beneficiary")]
    pub subject: Many<Reference>,
    pub contained: Option<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub last_updated: Option<String>,
    pub version_id: Option<Text>,
    pub security: Many<Coding>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bundle<'a> {
    pub resource_type: String,
    #[serde(borrow)]
    pub entry: Option<Vec<BundleEntry<'a>>>,
    pub link: Many<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BundleEntry<'a> {
    pub full_url: Option<String>,
    #[serde(borrow)]
    pub resource: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Link {
    pub relation: String,
    pub url: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Coding {
    pub system: Option<String>,
    pub code: Option<Text>,
    pub display: Option<String>,
}

#[derive(Clone, Default)]
pub struct Concept {
    pub coding: Vec<Coding>,
    pub text: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub reference: Option<String>,
    pub display: Option<String>,
    pub identifier: Option<Identifier>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Identifier {
    pub system: Option<String>,
    pub value: Option<Text>,
    #[serde(rename = "type")]
    pub kind: Concepts,
}

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "lenient::RawQuantity")]
pub struct Quantity {
    pub value: Option<Number>,
    pub comparator: Option<String>,
    pub unit: Option<String>,
    pub system: Option<String>,
    pub code: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Period {
    pub start: Option<String>,
    pub end: Option<String>,
}

/// A Range, a Ratio or a reference range.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Span {
    #[serde(alias = "numerator")]
    pub low: Option<Quantity>,
    #[serde(alias = "denominator")]
    pub high: Option<Quantity>,
    pub text: Option<String>,
    #[serde(rename = "type")]
    pub kind: Concepts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Dosage {
    pub text: Option<String>,
    pub sequence: Option<Number>,
    pub patient_instruction: Option<String>,
    pub timing: Timing,
    pub as_needed_boolean: Flag,
    pub as_needed_codeable_concept: Concepts,
    pub route: Concepts,
    pub dose_and_rate: Many<Dose>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Dose {
    pub dose_quantity: Option<Quantity>,
    pub dose_range: Option<Span>,
    pub rate_quantity: Option<Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Timing {
    pub repeat: Repeat,
    pub code: Concepts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Repeat {
    pub bounds_period: Period,
    pub bounds_duration: Option<Quantity>,
    pub when: Concepts,
    pub frequency: Option<Number>,
    pub frequency_max: Option<Number>,
    pub period: Option<Number>,
    pub period_max: Option<Number>,
    pub period_unit: Option<String>,
    pub day_of_week: Concepts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reaction {
    pub substance: Concepts,
    pub manifestation: Concepts,
    pub description: Option<String>,
    pub severity: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attachment {
    pub content_type: Option<String>,
    pub data: Option<String>,
    pub url: Option<String>,
    pub title: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Content {
    pub attachment: Attachment,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Annotation {
    pub text: Option<Text>,
}

/// A Medication, contained or on its own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Medication {
    pub id: Option<Text>,
    pub code: Concepts,
    pub ingredient: Many<Ingredient>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ingredient {
    pub item_codeable_concept: Concepts,
    pub item_reference: Reference,
    pub strength: Option<Span>,
}

/// Any resource that a tool reads, or an Observation's component.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resource {
    pub resource_type: String,
    pub contained: Many<Medication>,
    pub modifier_extension: Many<serde::de::IgnoredAny>,
    pub status: Option<String>,
    pub status_reason: Concepts,
    pub clinical_status: Concepts,
    pub verification_status: Concepts,
    #[serde(alias = "vaccineCode", alias = "medicationCodeableConcept")]
    pub code: Concepts,
    #[serde(rename = "type")]
    pub kind: Concepts,
    pub category: Concepts,
    pub class: Concepts,
    pub reason_code: Concepts,
    pub reason_reference: Many<Reference>,
    pub body_site: Concepts,
    #[serde(deserialize_with = "lenient::or_default")]
    pub note: Many<Annotation>,
    /// How DSTU2 and STU3 said that it did not happen. Passed over, these would reverse the meaning.
    #[serde(
        alias = "wasNotTaken",
        alias = "notGiven",
        alias = "wasNotGiven",
        alias = "notPerformed",
        alias = "notDone"
    )]
    older_negation: Flag,
    taken: Option<String>,
    /// How R5 names a medicine.
    medication: Option<serde::de::IgnoredAny>,

    #[serde(
        alias = "effectiveDateTime",
        alias = "effectiveInstant",
        alias = "onsetDateTime",
        alias = "occurrenceDateTime",
        alias = "performedDateTime"
    )]
    pub date_time: Option<String>,
    #[serde(alias = "effectivePeriod", alias = "onsetPeriod", alias = "performedPeriod")]
    pub period: Option<Period>,
    #[serde(alias = "onsetString", alias = "occurrenceString", alias = "performedString")]
    pub date_in_words: Option<String>,
    #[serde(alias = "authoredOn", alias = "recordedDate", alias = "dateAsserted", alias = "date")]
    pub written: Option<String>,
    pub abatement_date_time: Option<String>,
    #[serde(alias = "abatementPeriod", alias = "abatementString", alias = "abatementAge", alias = "abatementRange")]
    pub abatement: Option<serde::de::IgnoredAny>,

    pub value_quantity: Option<Box<Quantity>>,
    pub value_integer: Option<Number>,
    pub value_codeable_concept: Concepts,
    #[serde(alias = "valueString", alias = "valueBoolean", alias = "valueDateTime", alias = "valueTime")]
    pub value_text: Option<Text>,
    pub value_range: Option<Box<Span>>,
    pub value_ratio: Option<Box<Span>>,
    pub value_period: Option<Box<Period>>,
    pub data_absent_reason: Concepts,
    pub interpretation: Concepts,
    pub reference_range: Many<Span>,
    pub component: Many<Resource>,
    pub has_member: Many<serde::de::IgnoredAny>,
    pub focus: Many<Reference>,
    pub specimen: Many<Reference>,

    pub intent: Option<String>,
    pub do_not_perform: Flag,
    pub medication_reference: Option<Box<Reference>>,
    #[serde(alias = "dosageInstruction")]
    pub dosage: Many<Dosage>,

    pub criticality: Option<String>,
    pub reaction: Many<Reaction>,
    pub payor: Many<Reference>,
    pub description: Option<String>,
    pub conclusion: Option<String>,
    pub conclusion_code: Concepts,
    pub is_subpotent: Flag,
    pub doc_status: Option<String>,
    pub content: Many<Content>,
    pub presented_form: Many<Attachment>,
}

impl Resource {
    /// When it happened or began, as written.
    pub fn recorded_date(&self) -> Option<&String> {
        self.date_time.as_ref().or_else(|| self.period.as_ref()?.start.as_ref())
    }

    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.content.iter().map(|content| &content.attachment).chain(self.presented_form.iter())
    }

    /// The Medication or Binary outside this resource that it cannot be read without.
    pub fn link(&self) -> Option<&str> {
        let medication = self.medication_reference.as_ref().and_then(|medication| medication.reference.as_deref());
        let is_text =
            |attachment: &&Attachment| attachment.content_type.as_ref().is_none_or(|kind| kind.starts_with("text/"));
        let binary = || self.attachments().filter(is_text).find(|attachment| attachment.data.is_none())?.url.as_deref();
        medication.or_else(binary).filter(|link| !link.starts_with('#'))
    }

    /// Parses a resource. The error names the fault, never the content.
    pub fn parse(json: &str) -> Result<Self, &'static str> {
        let resource: Self = serde_json::from_str(json).map_err(|_| "a field has the wrong type")?;
        if resource.older_negation.0 || resource.taken.as_deref() == Some("n") || resource.medication.is_some() {
            return Err("it is DSTU2, STU3 or R5, where only FHIR R4 is read");
        }
        match resource.resource_type == "Observation" && resource.code.label().is_none() {
            true => Err("it does not say what was observed"),
            false => Ok(resource),
        }
    }
}

impl Concepts {
    pub fn codings(&self) -> impl Iterator<Item = &Coding> {
        self.iter().flat_map(|concept| &concept.coding)
    }

    pub fn codes(&self) -> impl Iterator<Item = &str> {
        self.codings().filter_map(|coding| Some(coding.code.as_ref()?.trim()))
    }

    pub fn codes_in(&self, system: System) -> impl Iterator<Item = &str> {
        let in_system = move |coding: &&Coding| {
            coding
                .system
                .as_ref()
                .is_some_and(|url| url == system.oid || url.to_ascii_lowercase().contains(system.in_url))
        };
        self.codings().filter(in_system).filter_map(|coding| Some(coding.code.as_ref()?.trim()))
    }

    /// The text and every display.
    pub fn wordings(&self) -> impl Iterator<Item = &str> {
        self.iter().flat_map(Concept::wordings)
    }

    pub fn label(&self) -> Option<String> {
        self.iter().find_map(Concept::label)
    }

    /// A status: the first code, or else the text, in lower case.
    pub fn status(&self) -> Option<String> {
        let snomed =
            [("55561003", "active"), ("73425007", "inactive"), ("413322009", "resolved"), ("277022003", "remission")];
        let translated =
            || self.codes().find_map(|code| snomed.iter().find(|(known, _)| *known == code)).map(|(_, status)| *status);
        let word =
            || self.codes().find(|code| code.len() > 3 && code.chars().all(|c| c.is_ascii_alphabetic() || c == '-'));
        let status = self.codes_in(HL7).next().or_else(translated).or_else(word).or_else(|| self.wordings().next());
        status.or_else(|| self.codes().next()).map(|status| status.trim().to_lowercase().replace(' ', "-"))
    }

    /// It stands in for a value that is missing.
    pub fn is_null_flavour(&self) -> bool {
        let is_null = |coding: &Coding| {
            coding
                .system
                .as_ref()
                .is_some_and(|system| system.ends_with("NullFlavor") || system.ends_with("data-absent-reason"))
        };
        let is_other = |coding: &Coding| coding.code.as_deref() == Some("OTH");
        let has_own_words = self.iter().any(|concept| {
            concept
                .text
                .as_ref()
                .is_some_and(|text| !crate::regex!(r"(?i)^\s*(unk\w*|not? .*|n/?a|none|)\s*$").is_match(text))
        });
        self.codings().next().is_some()
            && self.codings().all(|coding| is_null(coding) && !is_other(coding))
            && !has_own_words
    }
}

impl Concept {
    fn wordings(&self) -> impl Iterator<Item = &str> {
        let displays = self.coding.iter().filter_map(|coding| coding.display.as_deref());
        self.text.as_deref().into_iter().chain(displays).map(str::trim).filter(|wording| !wording.is_empty())
    }

    pub fn label(&self) -> Option<String> {
        let code = || self.coding.iter().find_map(|coding| coding.code.as_ref()).map(|code| format!("Code {}", code.0));
        self.wordings().next().map(str::to_owned).or_else(code)
    }
}

/// A code system, however its URL is spelled.
#[derive(Clone, Copy)]
pub struct System {
    in_url: &'static str,
    oid: &'static str,
}

const HL7: System = System { in_url: "hl7.org", oid: "urn:oid:2.16.840.1.113883.4.642" };
pub const LOINC: System = System { in_url: "loinc", oid: "urn:oid:2.16.840.1.113883.6.1" };
pub const SNOMED: System = System { in_url: "snomed", oid: "urn:oid:2.16.840.1.113883.6.96" };
pub const RXNORM: System = System { in_url: "rxnorm", oid: "urn:oid:2.16.840.1.113883.6.88" };
pub const CVX: System = System { in_url: "cvx", oid: "urn:oid:2.16.840.1.113883.12.292" };
pub const ICD10: System = System { in_url: "icd-10", oid: "urn:oid:2.16.840.1.113883.6.90" };
