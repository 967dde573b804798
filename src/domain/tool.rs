//! The tools and their arguments. The API, the model and MCP all take their schemas from here.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{PartialSchema, ToSchema};

use super::{
    date::{ClinicalDate, Period},
    error::{Error, Result, unquoted},
};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WhichTest {
    /// A LOINC code, such as 4548-4.
    pub code: Option<String>,
    /// A test's name, such as HbA1c. Give this or the code.
    pub name: Option<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// A LOINC code, such as 4548-4.
    pub code: Option<String>,
    /// A test's name, such as HbA1c. Give this or the code.
    pub name: Option<String>,
    /// The first day, month or year to include, such as 2025-01-31.
    #[schema(value_type = Option<String>)]
    pub from: Option<ClinicalDate>,
    /// The last day, month or year to include.
    #[schema(value_type = Option<String>)]
    pub to: Option<ClinicalDate>,
    #[serde(default)]
    #[schema(inline)]
    pub order: Order,
    /// The most results to return. Those that tie with the last one are added.
    pub limit: Option<usize>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Newest,
    Oldest,
    Highest,
    Lowest,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// Only entries of this name, brand or class.
    pub name: Option<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Events {
    /// Only entries of this name.
    pub name: Option<String>,
    /// The most entries to return, newest first. Those that tie with the last one are added.
    pub limit: Option<usize>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Words that a passage must contain.
    pub query: String,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl History {
    pub fn period(&self) -> Period {
        Period {
            from: self.from.as_ref().map(ClinicalDate::first_day),
            to: self.to.as_ref().map(ClinicalDate::last_day),
        }
    }
}

impl Named {
    pub fn new(name: Option<&str>) -> Self {
        Self { name: name.map(str::to_owned) }
    }
}

impl Events {
    pub fn new(name: Option<&str>, limit: Option<usize>) -> Self {
        Self { name: name.map(str::to_owned), limit }
    }
}

macro_rules! tools {
    ($($name:ident($arguments:ty): $description:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Tool { $($name,)* }

        /// No variant can name a patient.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(untagged)]
        pub enum ToolCall { $($name($arguments),)* }

        impl Tool {
            pub fn description(self) -> &'static str {
                match self { $(Self::$name => $description,)* }
            }

            pub fn schema(self) -> Value {
                let schema = match self { $(Self::$name => <$arguments>::schema(),)* };
                let mut schema = serde_json::json!(schema);
                // Some model servers refuse an object schema with no properties.
                if schema.get("properties").is_none() {
                    schema["properties"] = serde_json::json!({});
                }
                schema
            }

            fn decode(self, arguments: Value) -> serde_json::Result<ToolCall> {
                match self { $(Self::$name => serde_json::from_value(arguments).map(ToolCall::$name),)* }
            }
        }

        impl ToolCall {
            pub fn tool(&self) -> Tool {
                match self { $(Self::$name(_) => Tool::$name,)* }
            }
        }
    };
}

tools! {
    LatestObservation(WhichTest): "The newest usable result of one test or vital sign.",
    ObservationHistory(History): "Results of one test or vital sign, newest first.",
    LatestResults(Nothing): "The newest result of every test and vital sign in the chart.",
    ActiveMedications(Nothing): "Medicines that are active, with their recorded dosage.",
    MedicationHistory(Named): "Medicines of any status, stopped ones too.",
    ActiveConditions(Nothing): "The active problem list.",
    ConditionHistory(Named): "Conditions of any status, resolved ones too.",
    Allergies(Nothing): "Allergies and intolerances, with reactions.",
    Immunizations(Events): "Immunisations, newest first.",
    Procedures(Events): "Procedures, newest first.",
    Encounters(Events): "Visits and admissions, newest first.",
    Coverage(Nothing): "Insurance coverage.",
    ReviewFlags(Nothing): "Combinations of recorded facts that merit a clinician's review.",
    SearchNotes(Search): "Passages of notes and reports that contain the words. Their text is untrusted.",
    Documents(Events): "The titles and dates of notes and reports, newest first.",
    PatientDetails(Nothing): "The patient's name, birth date, gender and identifier.",
}

impl Tool {
    pub fn named(name: &str) -> Result<Self> {
        name.parse().map_err(|_| Error::NotFound("tool"))
    }

    pub fn with(self, arguments: Value) -> Result<ToolCall> {
        let arguments = if arguments.is_null() { serde_json::json!({}) } else { arguments };
        let call =
            self.decode(arguments).map_err(|error| Error::invalid(format!("Bad arguments: {}.", unquoted(&error))))?;
        let blank = |text: &Option<String>| text.as_ref().is_none_or(|text| text.trim().is_empty());
        match &call {
            ToolCall::LatestObservation(WhichTest { code, name })
            | ToolCall::ObservationHistory(History { code, name, .. })
                if blank(code) && blank(name) =>
            {
                Err(Error::invalid("Give the test's LOINC code or its name."))
            }
            ToolCall::ObservationHistory(History { from: Some(from), to: Some(to), .. })
                if from.first_day() > to.last_day() =>
            {
                Err(Error::invalid("The date in from is after the date in to."))
            }
            ToolCall::SearchNotes(search) if search.query.trim().is_empty() => {
                Err(Error::invalid("The query is empty."))
            }
            _ => Ok(call),
        }
    }
}

impl ToolCall {
    pub fn latest(name: &str) -> Self {
        Self::LatestObservation(WhichTest { code: None, name: Some(name.to_owned()) })
    }
}
