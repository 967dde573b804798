//! Conditions, allergies, immunisations, procedures, encounters and coverage.

use super::{Absence, Entry, EntryKind, Standing, absence, concepts, date, date_or_written};
use crate::{
    chart::{
        fhir::{CVX, Concept as Coded, ICD10, RXNORM, Reaction, Resource, SNOMED},
        terms::{Concept, Family, TERMS},
    },
    domain::{fact::Fact, text::push_new},
    regex,
};

/// Sets the status from the clinical and verification statuses, which conditions and allergies share.
fn standing(resource: &Resource, fact: &mut Fact) -> Option<Standing> {
    let abated = resource.abatement.is_some() || resource.abatement_date_time.is_some();
    fact.status =
        resource.clinical_status.status().unwrap_or_else(|| if abated { "resolved" } else { "unknown" }.into());
    match resource.verification_status.status().as_deref() {
        Some("refuted") => fact.status = "refuted".into(),
        Some(doubt @ ("unconfirmed" | "provisional" | "differential" | "presumed")) => fact.details.push(doubt.into()),
        _ => {}
    }
    date_or_written(fact, resource, "onset", "recorded");
    Some(match (absence(&resource.code), fact.status.as_str()) {
        (None, "refuted") => Standing::Negated,
        (None, "inactive" | "resolved" | "remission") => Standing::Past,
        (None, _) => Standing::Current,
        (Some(Absence::NoInformation), _) | (_, "refuted" | "inactive" | "resolved") => return None,
        (Some(Absence::NoneKnown), _) => Standing::NoneKnown,
    })
}

pub fn condition(resource: &Resource, mut fact: Fact) -> Option<Entry> {
    fact.end = date(resource.abatement_date_time.as_ref()).map(Box::new);
    let standing = standing(resource, &mut fact)?;
    let not_theirs = regex!(concat!(
        r"(?i)^(no|not|denies) |\b(family history|fh|fhx|risk (of|for)|screening|exposure to|suspected|ruled? out|excluded|",
        r"test negative|negative for|education|counsell?ing|(mother|father|sister|brother|parent|sibling) (with|had|has))\b"
    ));
    // "Diabetes without complications" is diabetes, and says nothing of complications.
    let theirs = resource
        .code
        .wordings()
        .filter_map(|wording| regex!(r"(?i) (without|w/o|with (suspected|possible|no|risk)) ").split(wording).next())
        .filter(|wording| !not_theirs.is_match(wording));
    let mut concepts = concepts(Family::Conditions, resource.code.codes_in(SNOMED), theirs);
    for code in resource.code.codes_in(ICD10) {
        let rows = TERMS
            .conditions
            .iter()
            .enumerate()
            .filter(|(_, row)| row.icd10.iter().any(|prefix| code.starts_with(prefix)));
        rows.flat_map(|(row, _)| Concept::Condition(row).with_broader())
            .for_each(|concept| push_new(&mut concepts, concept));
    }
    fact.label = label(resource, &concepts, "Condition not named in the record");
    let says_allergy = |wording: &&str| {
        regex!(r"(?i)allerg(y|ic)|anaphyla|intoleran").is_match(wording) && !not_theirs.is_match(wording)
    };
    let allergens = allergens(resource, resource.code.wordings().filter(says_allergy));
    let kind = if allergens.is_empty() { EntryKind::Plain } else { EntryKind::AllergyTo(allergens) };
    Some(Entry { kind, ..Entry::new(fact, standing, concepts) })
}

fn allergens<'a>(resource: &'a Resource, wordings: impl Iterator<Item = &'a str>) -> Vec<Concept> {
    let mut all = concepts(Family::Medicines, resource.code.codes_in(RXNORM), wordings);
    resource.code.codes().flat_map(|code| TERMS.allergens(code)).for_each(|class| push_new(&mut all, class));
    all
}

/// The record's wording. A bare code is given our name for it, where we have one.
fn label(resource: &Resource, concepts: &[Concept], otherwise: &str) -> String {
    let ours = resource.code.codes().find_map(super::none_known_label).map(str::to_owned);
    let ours =
        ours.or_else(|| Some(format!("{} ({})", concepts.first()?.label(), resource.code.label()?.to_lowercase())));
    let theirs = resource.code.wordings().next().map(str::to_owned);
    theirs.or(ours).or_else(|| resource.code.label()).unwrap_or_else(|| otherwise.into())
}

pub fn allergy(resource: &Resource, mut fact: Fact) -> Option<Entry> {
    fact.end = None;
    let standing =
        standing(resource, &mut fact).filter(|_| !resource.code.is_null_flavour() || !resource.reaction.is_empty())?;
    let substances = || resource.reaction.iter().map(|reaction| &reaction.substance);
    let wordings = resource.code.wordings().chain(substances().flat_map(|substance| substance.wordings()));
    // A comment may name what is tolerated, so it is read only where nothing else names the substance.
    let is_vague = resource
        .code
        .wordings()
        .all(|wording| regex!(r"(?i)^(other|unknown|see |drug|medic|allerg)").is_match(wording));
    let mut concepts = allergens(resource, wordings);
    if concepts.is_empty() && is_vague {
        concepts = allergens(resource, fact.comment.as_deref().into_iter());
    }
    let substance = substances().find_map(|substance| substance.label());
    fact.label = label(resource, &concepts, substance.as_deref().unwrap_or("Substance not named in the record"));
    fact.details.extend(
        substance.filter(|substance| *substance != fact.label).map(|substance| format!("substance: {substance}")),
    );
    fact.details.extend(resource.category.wordings().filter_map(|category| match category {
        "food" => Some("food".into()),
        "environment" => Some("environmental".into()),
        _ => None,
    }));
    let reactions: Vec<String> = resource.reaction.iter().filter_map(reaction).collect();
    fact.text = (!reactions.is_empty()).then(|| reactions.join("; "));
    fact.details.extend(resource.kind.status().filter(|kind| kind == "intolerance"));
    fact.details
        .extend(resource.criticality.iter().filter(|level| *level == "high").map(|_| "high criticality".into()));

    let categories: Vec<&str> = resource.category.wordings().collect();
    let kind = match standing {
        Standing::NoneKnown if regex!("(?i)drug|medic|nkda|nkma").is_match(&fact.label) => {
            EntryKind::OnlyAboutMedicines
        }
        Standing::NoneKnown if regex!("(?i)food|nkfa|environm|latex|insect").is_match(&fact.label) => {
            EntryKind::NotAboutMedicines
        }
        _ if concepts.is_empty() && !categories.is_empty() && !categories.contains(&"medication") => {
            EntryKind::NotAboutMedicines
        }
        _ => EntryKind::Plain,
    };
    Some(Entry { kind, ..Entry::new(fact, standing, concepts) })
}

fn reaction(reaction: &Reaction) -> Option<String> {
    let signs: Vec<String> = reaction.manifestation.iter().filter_map(Coded::label).collect();
    let signs = if signs.is_empty() { reaction.description.clone()? } else { signs.join(", ") };
    Some(reaction.severity.iter().fold(signs, |signs, severity| format!("{signs} ({severity})")))
}

/// An Immunization or a Procedure.
pub fn done(resource: &Resource, mut fact: Fact) -> Option<Entry> {
    if absence(&resource.code).is_some() {
        return None;
    }
    let family = if resource.resource_type == "Immunization" { Family::Vaccines } else { Family::Procedures };
    let codes: Vec<String> = resource.code.codes_in(CVX).map(|code| format!("{code:0>2}")).collect();
    let codes = codes.iter().flat_map(|code| [code.as_str(), code.trim_start_matches('0')]);
    // A known code settles it: the wording of "Haemophilus influenzae" or "Hep A" names more than it means.
    let mut concepts = concepts(family, codes, std::iter::empty());
    if concepts.is_empty() {
        let was_done = |wording: &&str| {
            !regex!(r"(?i)\b(referral|referred|request|order|consent|plan) (for|to)\b").is_match(wording)
        };
        concepts = super::concepts(family, std::iter::empty(), resource.code.wordings().filter(was_done));
    }
    fact.label = label(resource, &concepts, "Not named in the record");
    fact.details.extend(resource.status_reason.label().map(|reason| format!("reason: {reason}")));
    fact.details.extend(resource.is_subpotent.0.then(|| "recorded as subpotent".to_owned()));
    let standing =
        if matches!(fact.status.as_str(), "not-done" | "preparation") { Standing::Negated } else { Standing::Current };
    Some(Entry::new(fact, standing, concepts))
}

pub fn encounter(resource: &Resource, mut fact: Fact) -> Entry {
    let class = resource.class.codes().chain(resource.class.wordings()).find_map(|code| match &*code.to_lowercase() {
        "emer" | "e" | "emergency" => Some("emergency"),
        "imp" | "acute" | "nonac" | "i" | "inpatient" => Some("inpatient"),
        "vr" => Some("virtual"),
        _ => None,
    });
    let label = resource.kind.wordings().chain(resource.class.wordings()).next().unwrap_or("Visit");
    fact.label = match class.filter(|class| !label.to_lowercase().contains(class)) {
        Some(class) => format!("{label} ({class})"),
        None => label.to_owned(),
    };
    fact.details.extend(resource.reason_code.label().map(|reason| format!("for {reason}")));
    let standing =
        if matches!(fact.status.as_str(), "planned" | "cancelled") { Standing::Negated } else { Standing::Current };
    Entry::new(fact, standing, Vec::new())
}

pub fn coverage(resource: &Resource, mut fact: Fact) -> Entry {
    let payer = resource.payor.iter().find_map(|payor| payor.display.clone());
    fact.label = payer.or_else(|| resource.kind.label()).unwrap_or_else(|| "Payer not named in the record".into());
    let plans: Vec<&str> =
        resource.kind.wordings().take(1).chain(resource.class.wordings()).filter(|plan| *plan != fact.label).collect();
    fact.text = (!plans.is_empty()).then(|| plans.join(", "));
    fact.date_of = fact.date.as_ref().map(|_| "started".into());
    Entry::new(fact, Standing::Current, Vec::new())
}
