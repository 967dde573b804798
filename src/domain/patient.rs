use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::date::ClinicalDate;

/// The source of every imported chart. A live chart's source is its server's base URL.
pub const IMPORTED: &str = "import";

/// Who a chart is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patient {
    pub source: String,
    pub fhir_id: String,
    pub family: String,
    pub given: String,
    /// Former names and nicknames, for search and masking.
    pub other_names: Vec<String>,
    pub birth_date: Option<ClinicalDate>,
    pub gender: Option<String>,
    /// The medical record number first.
    pub identifiers: Vec<Identifier>,
    /// Addresses, telephone numbers, e-mail addresses and next of kin, kept only to be masked.
    pub contacts: Vec<String>,
    pub deceased: bool,
    pub death_date: Option<ClinicalDate>,
    pub restricted: bool,
    /// It replaces another record of the same person, or was replaced by one.
    pub is_merged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identifier {
    pub system: String,
    pub value: String,
}

impl Identifier {
    /// `system|value`, as in a FHIR search.
    pub fn token(&self) -> String {
        [&self.system, "|", &self.value].concat()
    }
}

impl Patient {
    /// "FAMILY, Given".
    pub fn name(&self) -> String {
        match (self.family.to_uppercase(), &self.given) {
            (family, given) if family.is_empty() && given.is_empty() => "Name not recorded".into(),
            (family, given) if family.is_empty() || given.is_empty() => format!("{family}{given}"),
            (family, given) => format!("{family}, {given}"),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        [&self.family, &self.given].into_iter().chain(&self.other_names)
    }

    pub fn identifier(&self) -> &str {
        self.identifiers.first().map_or(&self.fhir_id, |identifier| &identifier.value)
    }

    /// The age today, or at death. Unknown for someone who died on an unknown date.
    pub fn age(&self, today: NaiveDate) -> Option<u32> {
        let until = if self.deceased { self.death_date.as_ref()?.first_day() } else { today };
        self.birth_date.as_ref()?.years_until(until)
    }

    /// "02-Apr-1958 (68 years)".
    pub fn born(&self, today: NaiveDate) -> String {
        let at_death = if self.deceased { " at death" } else { "" };
        match (&self.birth_date, self.age(today)) {
            (None, _) => "not recorded".into(),
            (Some(date), None) => date.to_string(),
            (Some(date), Some(0)) => format!("{date} (under 1 year{at_death})"),
            (Some(date), Some(age)) => format!("{date} ({}{at_death})", super::text::counted(age as usize, "year")),
        }
    }

    /// Whether two records with one id are clearly of different people. A new name or a new identifier
    /// alone is an update, and so is a new birth date under the same identifier. Anything more is not.
    pub fn is_someone_other_than(&self, other: &Self) -> bool {
        let born = self.birth_date.as_ref().zip(other.birth_date.as_ref()).map(|(a, b)| a.ties_with(b));
        let compare = |a: &str, b: &str| {
            let (a, b) = (super::text::words(a), super::text::words(b));
            (!a.is_empty() && !b.is_empty()).then(|| a.iter().any(|word| b.contains(word)))
        };
        let (family, given) = (compare(&self.family, &other.family), compare(&self.given, &other.given));
        let comparable = |mine: &&Identifier| other.identifiers.iter().any(|theirs| theirs.system == mine.system);
        let mut shared = self.identifiers.iter().filter(comparable).peekable();
        let identified = shared.peek().is_some().then(|| shared.any(|mine| other.identifiers.contains(mine)));
        // Twins differ in little else; but under one identifier, a new gender and given name are one person's.
        let genders = self.gender.as_deref().zip(other.gender.as_deref()).filter(|_| identified != Some(true));
        let gender = matches!(genders, Some(("male", "female") | ("female", "male"))).then_some(false);
        let count = |wanted: bool| {
            [born, family, given, identified, gender].iter().filter(|sign| **sign == Some(wanted)).count()
        };
        let (differing, agreeing) = (count(false), count(true));
        differing >= 2 || differing == 1 && (agreeing == 0 || born == Some(false) && identified != Some(true))
    }
}
