//! The terminology tables of `data/terminology`, and the names that they give things.

mod tables;
mod units;

use std::{collections::HashMap, sync::LazyLock};

pub use tables::{Class, Condition, Group, Medicine, Panel, Test};
pub use units::Units;

use crate::{
    data_table,
    domain::{
        embedded::built_in,
        text::{Lexicon, push_new, words},
    },
};

pub static TERMS: LazyLock<Terms> = LazyLock::new(Terms::load);

/// A row of one of the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Concept {
    Test(usize),
    Panel(usize),
    Medicine(usize),
    Class(usize),
    Condition(usize),
    Procedure(usize),
    Vaccine(usize),
}

/// The tables that names are looked up in together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Tests,
    Medicines,
    Conditions,
    Procedures,
    Vaccines,
}

impl Family {
    pub const ALL: [Self; 5] = [Self::Tests, Self::Medicines, Self::Conditions, Self::Procedures, Self::Vaccines];
}

impl Concept {
    pub fn family(self) -> Family {
        match self {
            Self::Test(_) | Self::Panel(_) => Family::Tests,
            Self::Medicine(_) | Self::Class(_) => Family::Medicines,
            Self::Condition(_) => Family::Conditions,
            Self::Procedure(_) => Family::Procedures,
            Self::Vaccine(_) => Family::Vaccines,
        }
    }

    pub fn id(self) -> &'static str {
        TERMS.names_of(self).0
    }

    pub fn label(self) -> &'static str {
        TERMS.names_of(self).1
    }

    pub fn test(self) -> Option<&'static Test> {
        if let Self::Test(row) = self { TERMS.tests.get(row) } else { None }
    }

    /// This test, or a panel's.
    pub fn tests(self) -> impl Iterator<Item = &'static Test> {
        let ids = if let Self::Panel(row) = self { TERMS.panels[row].tests.as_slice() } else { &[] };
        ids.iter().filter_map(|id| TERMS.by_id(Family::Tests, id)).chain([self]).filter_map(Self::test)
    }

    pub fn condition(self) -> Option<&'static Condition> {
        if let Self::Condition(row) = self { TERMS.conditions.get(row) } else { None }
    }

    /// This and all that it falls under: a medicine's classes, a condition's broader kinds.
    pub fn with_broader(self) -> Vec<Self> {
        match self {
            Self::Medicine(row) => {
                let classes = TERMS.medicines[row].classes().filter_map(|id| TERMS.by_id(Family::Medicines, id));
                std::iter::once(self).chain(classes).collect()
            }
            Self::Class(row) => std::iter::once(self).chain(TERMS.wider_classes[row].iter().copied()).collect(),
            Self::Procedure(row) => {
                let broader = TERMS.procedures[row].broader.iter().filter_map(|id| TERMS.by_id(Family::Procedures, id));
                std::iter::once(self).chain(broader).collect()
            }
            _ => {
                let broader = |concept: &Self| TERMS.by_id(Family::Conditions, concept.condition()?.broader.as_ref()?);
                std::iter::successors(Some(self), broader).take(8).collect()
            }
        }
    }
}

pub struct Terms {
    pub tests: Vec<Test>,
    pub panels: Vec<Panel>,
    pub medicines: Vec<Medicine>,
    pub classes: Vec<Class>,
    pub conditions: Vec<Condition>,
    pub procedures: Vec<Group>,
    pub vaccines: Vec<Group>,
    /// For each class, the others that have every one of its members: each penicillin is an antibiotic.
    wider_classes: Vec<Vec<Concept>>,
    units: units::Table,
    /// Every name of every table.
    pub lexicon: Lexicon<Concept>,
    lexicons: [Lexicon<Concept>; 5],
    /// Names for medicines that count only in a question: "losartan potassium" is no potassium supplement.
    asked_as: Lexicon<Concept>,
    /// Each phrase with the words of the first of its group.
    synonyms: Lexicon<Vec<String>>,
    ids: [HashMap<String, Concept>; 5],
    /// LOINC, RxNorm, SNOMED CT and CVX codes, by the family that uses them.
    codes: [HashMap<String, Vec<Concept>>; 5],
}

impl Terms {
    fn load() -> Self {
        let tests: tables::Tests = data_table!("terminology/tests.toml");
        let rows = |mut file: HashMap<String, Vec<Group>>, name: &str| file.remove(name).unwrap_or_default();
        let mut terms = Self {
            tests: tests.test,
            panels: tests.panel,
            medicines: built_in("medicines.tsv", tables::medicines()),
            classes: {
                let file: tables::Classes = data_table!("terminology/classes.toml");
                file.class
            },
            conditions: {
                let file: tables::Conditions = data_table!("terminology/conditions.toml");
                file.condition
            },
            procedures: rows(data_table!("terminology/procedures.toml"), "procedure"),
            vaccines: rows(data_table!("terminology/vaccines.toml"), "vaccine"),
            wider_classes: Vec::new(),
            units: units::Table::load(),
            lexicon: Lexicon::default(),
            lexicons: Default::default(),
            asked_as: Lexicon::default(),
            synonyms: Lexicon::default(),
            ids: Default::default(),
            codes: Default::default(),
        };
        for concept in terms.concepts() {
            let (id, label, names, codes) = terms.row(concept);
            let family = concept.family() as usize;
            terms.ids[family].entry(id).or_insert(concept);
            for code in codes {
                terms.codes[family].entry(code).or_default().push(concept);
            }
            for name in names.iter().chain([&label]) {
                terms.lexicon.add(name, concept);
                terms.lexicons[family].add(name, concept);
            }
        }
        terms.wider_classes = terms.classes.iter().map(|class| terms.classes_around(&class.id)).collect();
        let synonyms: tables::Synonyms = data_table!("terminology/synonyms.toml");
        for group in &synonyms.groups {
            group.iter().for_each(|phrase| terms.synonyms.add(phrase, words(&group[0])));
        }
        for (row, class) in terms.classes.iter().enumerate() {
            for name in &class.asked_as {
                terms.lexicon.add(name, Concept::Class(row));
                terms.asked_as.add(name, Concept::Class(row));
            }
        }
        terms
    }

    fn classes_around(&self, id: &str) -> Vec<Concept> {
        let has = |medicine: &Medicine, id: &str| medicine.classes().any(|theirs| theirs == id);
        let members: Vec<&Medicine> = self.medicines.iter().filter(|medicine| has(medicine, id)).collect();
        let shared = members.iter().take(1).flat_map(|first| first.classes());
        let shared = shared.filter(|other| *other != id && members.iter().all(|member| has(member, other)));
        shared.filter_map(|other| self.by_id(Family::Medicines, other)).collect()
    }

    pub fn concepts(&self) -> Vec<Concept> {
        let tables = [
            (self.tests.len(), Concept::Test as fn(usize) -> Concept),
            (self.panels.len(), Concept::Panel),
            (self.medicines.len(), Concept::Medicine),
            (self.classes.len(), Concept::Class),
            (self.conditions.len(), Concept::Condition),
            (self.procedures.len(), Concept::Procedure),
            (self.vaccines.len(), Concept::Vaccine),
        ];
        tables.into_iter().flat_map(|(rows, concept)| (0..rows).map(concept)).collect()
    }

    /// The id and the label.
    fn names_of(&self, concept: Concept) -> (&str, &str) {
        match concept {
            Concept::Test(row) => (&self.tests[row].id, &self.tests[row].label),
            Concept::Panel(row) => (&self.panels[row].id, &self.panels[row].label),
            Concept::Medicine(row) => (&self.medicines[row].ingredient, &self.medicines[row].ingredient),
            Concept::Class(row) => (&self.classes[row].id, &self.classes[row].label),
            Concept::Condition(row) => (&self.conditions[row].id, &self.conditions[row].label),
            Concept::Procedure(row) => (&self.procedures[row].id, &self.procedures[row].label),
            Concept::Vaccine(row) => (&self.vaccines[row].id, &self.vaccines[row].label),
        }
    }

    /// The id, the label, the other names and the codes.
    fn row(&self, concept: Concept) -> (String, String, Vec<String>, Vec<String>) {
        let (names, codes) = match concept {
            Concept::Test(row) => (self.tests[row].names.clone(), self.tests[row].loinc.clone()),
            Concept::Panel(row) => (self.panels[row].names.clone(), Vec::new()),
            Concept::Medicine(row) => {
                (self.medicines[row].names(), self.medicines[row].rxnorm.iter().cloned().collect())
            }
            Concept::Class(row) => (self.classes[row].names.clone(), Vec::new()),
            Concept::Condition(row) => (self.conditions[row].names.clone(), self.conditions[row].snomed.clone()),
            Concept::Procedure(row) => (self.procedures[row].names.clone(), Vec::new()),
            Concept::Vaccine(row) => (self.vaccines[row].names.clone(), self.vaccines[row].cvx.clone()),
        };
        let (id, label) = self.names_of(concept);
        (id.to_owned(), label.to_owned(), names, codes)
    }

    pub fn by_id(&self, family: Family, id: &str) -> Option<Concept> {
        self.ids[family as usize].get(id).copied()
    }

    pub fn by_code(&self, family: Family, code: &str) -> &[Concept] {
        self.codes[family as usize].get(code).map_or(&[], Vec::as_slice)
    }

    /// What a whole text names: one concept, or each ingredient of a combination's brand.
    pub fn by_name(&self, family: Family, name: &str) -> &[Concept] {
        let name = words(name);
        match self.lexicons[family as usize].exactly(&name) {
            [] if family == Family::Medicines => self.asked_as.exactly(&name),
            concepts => concepts,
        }
    }

    /// The classes that a SNOMED CT or ICD-10-CM code states an allergy to.
    pub fn allergens(&self, code: &str) -> impl Iterator<Item = Concept> {
        let rows = self.classes.iter().enumerate();
        rows.filter(move |(_, class)| class.allergy_codes.iter().any(|known| known == code))
            .map(|(row, _)| Concept::Class(row))
    }

    /// Everything of one family that is named anywhere in `words`.
    pub fn named_in(&self, family: Family, words: &[String]) -> Vec<Concept> {
        let lexicon = &self.lexicons[family as usize];
        let is_side = |word: &String| ["left", "right", "bilateral", "both"].contains(&word.as_str());
        let mut named: Vec<Concept> = lexicon.scan(words).into_iter().copied().collect();
        // A side may part the words of a name: "x-ray of left hand".
        if words.iter().any(is_side) {
            let sideless: Vec<String> = words.iter().filter(|word| !is_side(word)).cloned().collect();
            lexicon.scan(&sideless).into_iter().for_each(|concept| push_new(&mut named, *concept));
        }
        named
    }

    /// The supplement that a label such as "Vitamin D 1000 units" is, where it names no ingredient.
    pub fn supplement(&self, label: &[String]) -> &[Concept] {
        let is_strength = |word: &String| word.starts_with(char::is_numeric);
        self.asked_as
            .longest(label)
            .filter(|(length, _)| label.get(*length).is_none_or(is_strength))
            .map_or(&[], |(_, classes)| classes)
    }

    /// Every word of every name and synonym.
    pub fn vocabulary(&self) -> impl Iterator<Item = &str> {
        self.lexicon.vocabulary().chain(self.synonyms.vocabulary())
    }

    /// The words with each synonym in one form, so that "renal" meets "kidney".
    pub fn in_one_wording(&self, mut words: &[String]) -> Vec<String> {
        let mut plain = Vec::with_capacity(words.len());
        while !words.is_empty() {
            let (length, meant) =
                self.synonyms.longest(words).map_or((1, &words[..1]), |(length, meant)| (length, &meant[0]));
            plain.extend_from_slice(meant);
            words = &words[length..];
        }
        plain
    }

    /// The words with each term and number replaced by its kind, and the concepts that were named.
    pub fn abstracted<'a>(&self, mut words: &'a [String]) -> (Vec<&'a str>, Vec<Concept>) {
        let (mut kinds, mut concepts) = (Vec::new(), Vec::new());
        while let Some(word) = words.first() {
            let (length, meanings) = self.lexicon.longest(words).unwrap_or((1, &[]));
            concepts.extend(meanings);
            kinds.push(match meanings.first().map(|concept| concept.family()) {
                Some(Family::Tests) => "<test>",
                Some(Family::Medicines) => "<drug>",
                Some(Family::Conditions) => "<condition>",
                Some(Family::Procedures) => "<procedure>",
                Some(Family::Vaccines) => "<vaccine>",
                None if crate::regex!(r"^[\d.]*(mg|mcg|ml|iu|unit|milligram|puff|tab|tablet|pill)$").is_match(word) => {
                    "<dose>"
                }
                None if word.starts_with(|c: char| c.is_ascii_digit()) => "<number>",
                None => word,
            });
            words = &words[length..];
        }
        (kinds, concepts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_are_large_enough_and_every_id_resolves() {
        assert!(TERMS.tests.len() >= 120 && TERMS.medicines.len() >= 300 && TERMS.conditions.len() >= 100);
        let resolves = |family, id: &str| assert!(TERMS.by_id(family, id).is_some(), "{id}");
        TERMS.panels.iter().flat_map(|panel| &panel.tests).for_each(|id| resolves(Family::Tests, id));
        TERMS.tests.iter().flat_map(|test| &test.related).for_each(|id| resolves(Family::Tests, id));
        TERMS.procedures.iter().flat_map(|row| &row.broader).for_each(|id| resolves(Family::Procedures, id));
        TERMS.medicines.iter().flat_map(Medicine::classes).for_each(|id| resolves(Family::Medicines, id));
        for condition in &TERMS.conditions {
            condition.tests.iter().for_each(|id| resolves(Family::Tests, id));
            condition.classes.iter().for_each(|id| resolves(Family::Medicines, id));
            condition.broader.iter().for_each(|id| resolves(Family::Conditions, id));
        }
    }

    #[test]
    fn a_code_or_a_label_means_one_test() {
        for (row, test) in TERMS.tests.iter().enumerate() {
            assert_eq!(TERMS.by_name(Family::Tests, &test.label), [Concept::Test(row)], "{}", test.label);
            test.loinc.iter().for_each(|code| assert_eq!(TERMS.by_code(Family::Tests, code).len(), 1, "{code}"));
            assert!(test.si_unit.iter().all(|unit| test.convert.contains_key(unit)), "{}", test.id);
        }
    }
}
