//! The tools that list medicines, conditions, allergies and events.

use super::Lens;
use crate::{
    chart::{
        describe,
        entry::{Entry, EntryKind, Name, Standing},
        shelf::{Section, Shelf},
        terms::Concept,
    },
    domain::{
        fact::{Fact, NoteKind, Status, ToolResult},
        markdown::escape,
        patient::Patient,
        text::{counted, push_new},
    },
    regex,
};

const MOST_MENTIONED: usize = 20;

fn with_standing(shelf: &Shelf, standing: Standing) -> impl Iterator<Item = &Entry> {
    shelf.not_past().filter(move |entry| entry.standing == standing)
}

/// What is current; or the statement that there is nothing.
fn current(shelf: &Shelf, lens: &Lens) -> ToolResult {
    let (found, none_known) = (lens.result(shelf.current()), lens.result(with_standing(shelf, Standing::NoneKnown)));
    match (found.status, none_known.status) {
        (Status::NoneRecorded, Status::Found) => ToolResult { status: Status::NoneKnown, ..none_known },
        _ => found,
    }
}

pub fn active(shelf: &Shelf, lens: &Lens) -> ToolResult {
    let mut result = current(shelf, lens);
    let is_proposed = |entry: &&Entry| entry.fact.status == "proposed only";
    let proposed = with_standing(shelf, Standing::Negated).filter(is_proposed);
    mention(&mut result, "Not counted as active", with_standing(shelf, Standing::Uncertain).chain(proposed));
    result
}

pub fn allergies(shelf: &Shelf, lens: &Lens) -> ToolResult {
    let mut result = current(shelf, lens);
    for statement in
        with_standing(shelf, Standing::NoneKnown).filter(|_| result.status == Status::Found).collect::<Vec<_>>()
    {
        let compatible = shelf.current().all(|entry| match statement.kind {
            EntryKind::OnlyAboutMedicines => entry.kind == EntryKind::NotAboutMedicines,
            EntryKind::NotAboutMedicines => !entry.concepts.is_empty(),
            _ => false,
        });
        let said = format!("The chart also says “{}”", escape(&statement.fact.label));
        match compatible {
            true => result.note(NoteKind::Info, format!("{said}.")),
            false => result.note(
                NoteKind::Conflict,
                format!("{said}, which conflicts with this list. The recorded allergies stand."),
            ),
        }
    }
    let statements = || with_standing(shelf, Standing::NoneKnown);
    if result.status == Status::NoneKnown && statements().all(|entry| entry.kind == EntryKind::NotAboutMedicines) {
        result.note(
            NoteKind::LeftOut,
            "That says nothing about medicines. Whether there is a drug allergy is not recorded.",
        );
    }
    let former = shelf.entries().filter(|entry| matches!(entry.standing, Standing::Past | Standing::Negated)).count();
    if former > 0 {
        result.note(
            NoteKind::LeftOut,
            format!("Left out as inactive, resolved or refuted: {}.", counted(former, "entry")),
        );
    }
    result
}

/// Some charts keep a drug allergy on the problem list alone.
pub fn add_allergies_among_problems(allergies: &Shelf, problems: &Shelf, result: &mut ToolResult) {
    let is_listed = |allergen: &Concept| allergies.current().any(|allergy| allergy.concepts.contains(allergen));
    let is_news = |entry: &&Entry| matches!(&entry.kind, EntryKind::AllergyTo(allergens) if !allergens.iter().take(1).all(is_listed));
    mention(result, "Not on the allergy list, but on the problem list", problems.current().filter(is_news));
}

/// Everything that ever applied, newest first.
pub fn history(shelf: &Shelf, section: Section, name: Option<&str>, limit: Option<usize>, lens: &Lens) -> ToolResult {
    let name = Name::given(section, name, shelf);
    let named = shelf.entries().filter(|entry| {
        entry.standing != Standing::NoneKnown && name.as_ref().is_none_or(|name| entry.is_called(name))
    });
    let (negated, mut applied): (Vec<&Entry>, Vec<&Entry>) =
        named.partition(|entry| entry.standing == Standing::Negated);
    let others: Vec<&Entry> =
        applied.extract_if(.., |entry| name.iter().any(|name| !name.is_borne_out_by(&entry.fact))).collect();
    super::keep_first(&mut applied, limit, Fact::ties_with);
    let mut result = lens.result(applied);
    mention(&mut result, "On record, but not as being of that side or stage", others.into_iter());
    if name.is_some() && result.facts.is_empty() {
        mention_unrecognised(shelf, section, &mut result);
    }
    match name {
        Some(_) => mention(&mut result, "On record, but not counted", negated.into_iter()),
        None if negated.is_empty() => {}
        None => result.note(
            NoteKind::LeftOut,
            format!("Left out as refuted, planned, proposed or not done: {}.", counted(negated.len(), "entry")),
        ),
    }
    result
}

/// "Not on warfarin" cannot be said without saying that some medicine was not recognised.
fn mention_unrecognised(shelf: &Shelf, section: Section, result: &mut ToolResult) {
    let is_wordless = |label: &str| regex!(r"^Code \S+$|ot named in the record$").is_match(label);
    let is_unknown = |entry: &&Entry| {
        entry.concepts.is_empty()
            && !matches!(entry.standing, Standing::Negated | Standing::NoneKnown)
            && (section == Section::Medicines || is_wordless(&entry.fact.label))
    };
    let mut labels = Vec::new();
    for entry in shelf.entries().filter(is_unknown) {
        if labels.len() < MOST_MENTIONED {
            push_new(&mut labels, format!("“{}”", escape(&entry.fact.label)));
        }
    }
    if !labels.is_empty() {
        result.note(NoteKind::NotChecked, format!("Not recognised, and so not ruled out: {}.", labels.join(", ")));
    }
    if section == Section::Medicines {
        result
            .note(NoteKind::Info, "Orders and reported medicines were searched, but not what was dispensed or given.");
    }
}

fn mention<'a>(result: &mut ToolResult, lead: &str, entries: impl Iterator<Item = &'a Entry>) {
    let entries: Vec<&Entry> = entries.collect();
    let mut items: Vec<String> =
        entries.iter().take(MOST_MENTIONED).map(|entry| describe::with_status(&entry.fact)).collect();
    if entries.len() > MOST_MENTIONED {
        items.push(format!("and {} more", entries.len() - MOST_MENTIONED));
    }
    if !items.is_empty() {
        result.note(NoteKind::LeftOut, format!("{lead}: {}.", items.join("; ")));
    }
}

pub fn patient_details(patient: &Patient) -> ToolResult {
    let death = patient
        .deceased
        .then(|| patient.death_date.as_ref().map_or("deceased".into(), |date| format!("died {}", date.phrase())));
    ToolResult::of(vec![Fact {
        label: patient.name(),
        text: Some(patient.identifier().to_owned()),
        date: patient.birth_date.clone(),
        date_of: patient.birth_date.as_ref().map(|_| "born".into()),
        status: if patient.deceased { "deceased" } else { "active" }.into(),
        details: patient.gender.clone().into_iter().chain(death).collect(),
        source: format!("Patient/{}", patient.fhir_id),
        ..Fact::default()
    }])
}
