//! Orders and reported medicines.

use super::{
    Absence, Entry, Standing, absence, concepts, date, date_or_written,
    dosage::{dosages, strength},
};
use crate::{
    chart::{
        fhir::{Concepts, Medication, RXNORM, Resource, reference::target_id},
        terms::{Family, TERMS},
    },
    domain::{fact::Fact, text::words},
    regex,
};

pub fn read(resource: &Resource, linked: Option<&str>, mut fact: Fact) -> Option<Entry> {
    let (code, ingredients) = named(resource, linked);
    let display = resource.medication_reference.as_ref().and_then(|reference| reference.display.clone());
    let label = code
        .wordings()
        .next()
        .map(str::to_owned)
        .or(display.clone())
        .or_else(|| (!ingredients.is_empty()).then(|| ingredients.join(" / ")));
    let wordings = code.wordings().chain(display.as_deref()).chain(ingredients.iter().map(String::as_str));
    // A needle for insulin is no insulin, and "non-aspirin" has none.
    let no_medicine = regex!(r"(?i)^.*\b(pen needle|syringe.needle|insulin syringe).*$|\b(non.aspirin|aspirin.free)\b");
    let wordings: Vec<_> = wordings.map(|wording| no_medicine.replace_all(wording, "")).collect();
    let mut concepts = concepts(Family::Medicines, code.codes_in(RXNORM), wordings.iter().map(AsRef::as_ref));
    if label
        .as_ref()
        .is_some_and(|label| regex!(r"(?i)\b(cream|ointment|lotion|gel|topical|drops|ophthalmic)\b").is_match(label))
    {
        concepts.retain(|concept| !concept.id().starts_with("systemic-"));
    }
    if concepts.is_empty() {
        concepts.extend(TERMS.supplement(&words(label.as_deref().unwrap_or_default())));
    }
    let by_code = || Some(format!("{} ({})", concepts.first()?.label(), code.label()?.to_lowercase()));
    fact.label =
        label.or_else(by_code).or_else(|| code.label()).unwrap_or_else(|| "Medicine not named in the record".into());

    fact.text = dosages(&resource.dosage);
    let bounds = || resource.dosage.iter().map(|dosage| &dosage.timing.repeat.bounds_period);
    let started = bounds().next().and_then(|first| date(first.start.as_ref()));
    fact.end = fact.end.take().or_else(|| date(bounds().next_back()?.end.as_ref()).map(Box::new));
    fact.date = fact.date.take().or(started);
    let is_order = resource.resource_type == "MedicationRequest";
    date_or_written(&mut fact, resource, "started", if is_order { "ordered" } else { "recorded" });

    let displays = resource.reason_reference.iter().filter_map(|reason| reason.display.clone());
    fact.details
        .extend(resource.reason_code.label().into_iter().chain(displays).take(1).map(|reason| format!("for {reason}")));
    fact.details.extend(resource.status_reason.label().map(|reason| format!("reason for its status: {reason}")));
    let reasons = resource.reason_reference.iter().filter_map(|reason| target_id(reason.reference.as_ref()?));
    fact.reasons = reasons.map(|id| format!("Condition/{id}")).collect();

    let proposed = matches!(resource.intent.as_deref(), Some("proposal" | "option"));
    if resource.do_not_perform.0 {
        fact.status = "order not to give".into();
    } else if proposed {
        fact.status = if fact.status == "active" { "proposed only" } else { "once proposed" }.into();
    }
    let standing = match (absence(&code), fact.status.as_str()) {
        (Some(Absence::NoInformation), _) => return None,
        (Some(Absence::NoneKnown), _) => Standing::NoneKnown,
        (_, "active") => Standing::Current,
        (_, "stopped" | "completed" | "ended" | "discontinued") => Standing::Past,
        (
            _,
            "draft" | "cancelled" | "intended" | "not-taken" | "proposed only" | "once proposed" | "order not to give",
        ) => Standing::Negated,
        _ => Standing::Uncertain,
    };
    Some(Entry::new(fact, standing, concepts))
}

/// The code and the ingredients' names, whether the medicine is coded, contained or referred to.
fn named(resource: &Resource, linked: Option<&str>) -> (Concepts, Vec<String>) {
    let local_id = resource.medication_reference.as_ref().and_then(|to| to.reference.as_ref()?.strip_prefix('#'));
    let contained = resource.contained.iter().find(|inner| local_id.is_some() && inner.id.as_deref() == local_id);
    let linked: Option<Medication> = linked.and_then(|json| serde_json::from_str(json).ok());
    let Some(medication) = contained.or(linked.as_ref()) else { return (resource.code.clone(), Vec::new()) };
    let ingredients = medication.ingredient.iter().filter_map(|item| {
        let name = item.item_codeable_concept.label().or(item.item_reference.display.clone())?;
        Some(item.strength.iter().filter_map(strength).fold(name, |name, strength| format!("{name} {strength}")))
    });
    (medication.code.clone(), ingredients.collect())
}
