//! Cited overviews of a chart: the summary, the pre-visit brief, and the lists that templates are filled with.

use chrono::NaiveDate;
use serde::Deserialize;

use super::{
    Reader, Section, describe,
    entry::Series,
    terms::{Concept, Family, TERMS, Test},
};
use crate::domain::{
    chat::{Marker, Trend},
    date::{Period, show_day},
    error::Result,
    fact::{Fact, NoteKind, Status, ToolResult},
    markdown::{bullets, escape},
    text::{join_list, push_new},
    tool::{Events, History, Nothing, ToolCall},
};

const MOST_RESULTS: usize = 14;
const MOST_EVENTS: usize = 10;
const TREND_POINTS: usize = 60;

/// A specialty's slice of the chart, by terminology id.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct View {
    pub tests: Vec<String>,
    pub classes: Vec<String>,
    pub conditions: Vec<String>,
}

/// A cited list that a template can ask for as `{{chart.NAME}}`.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Conditions,
    Medications,
    TherapiesTried,
    Results,
    Allergies,
    Procedures,
    Coverage,
    Visits,
    Flags,
    Changes,
    Gaps,
    Questions,
}

pub struct Digest<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub view: Option<&'r View>,
}

fn narrowed(mut result: ToolResult, family: Family, ids: Option<&Vec<String>>) -> ToolResult {
    if let Some(ids) = ids {
        result.facts.retain(|fact| {
            describe::concepts(family, fact).iter().any(|concept| ids.iter().any(|id| id == concept.id()))
        });
    }
    result
}

fn cut(mut result: ToolResult, most: usize) -> ToolResult {
    if result.facts.len() > most {
        result.note(NoteKind::LeftOut, format!("These are the latest {most}. The chart has more."));
        result.facts.truncate(most);
    }
    result
}

/// The tests and the medicine classes that go with a recorded condition.
fn usual_for(condition: &Fact) -> (Vec<&'static String>, Vec<&'static String>) {
    let rows = describe::concepts(Family::Conditions, condition).into_iter().filter_map(Concept::condition).take(1);
    rows.fold(Default::default(), |_, row| (row.tests.iter().collect(), row.classes.iter().collect()))
}

impl Digest<'_, '_> {
    async fn conditions(&mut self) -> Result<ToolResult> {
        let all = self.reader.try_call(ToolCall::ActiveConditions(Nothing {})).await?;
        Ok(narrowed(all, Family::Conditions, self.view.map(|view| &view.conditions)))
    }

    async fn medicines(&mut self, call: ToolCall) -> Result<ToolResult> {
        Ok(narrowed(self.reader.try_call(call).await?, Family::Medicines, self.view.map(|view| &view.classes)))
    }

    /// The view's tests, or else those that go with the recorded problems.
    async fn relevant_tests(&mut self) -> Result<Vec<String>> {
        if let Some(view) = self.view {
            return Ok(view.tests.clone());
        }
        let mut tests = Vec::new();
        self.conditions()
            .await?
            .facts
            .iter()
            .flat_map(|fact| usual_for(fact).0)
            .for_each(|id| push_new(&mut tests, id.clone()));
        Ok(tests)
    }

    /// The relevant tests first; then, outside a view, the newest of the rest.
    pub async fn key_results(&mut self) -> Result<ToolResult> {
        let (relevant, mut result) =
            (self.relevant_tests().await?, self.reader.try_call(ToolCall::LatestResults(Nothing {})).await?);
        let is_relevant = |fact: &Fact| fact.test.as_ref().is_some_and(|id| relevant.contains(id));
        result.facts.retain(|fact| self.view.is_none() || is_relevant(fact));
        result.facts.sort_by_key(|fact| (!is_relevant(fact), fact.test.is_none(), std::cmp::Reverse(fact.millis())));
        let total = result.facts.len();
        result.facts.truncate(MOST_RESULTS);
        let shown: Vec<String> = result.facts.iter().map(|fact| escape(describe::test_name(fact))).collect();
        result
            .notes
            .retain(|note| note.kind == NoteKind::Incomplete || shown.iter().any(|name| note.text.contains(name)));
        if total > MOST_RESULTS {
            result.note(NoteKind::Info, format!("{} other tests have results.", total - MOST_RESULTS));
        }
        Ok(result)
    }

    /// The day of the last visit before today.
    pub async fn last_visit(&mut self) -> Result<Option<(NaiveDate, Fact)>> {
        let today = self.reader.today();
        let earlier = |visits: &[Fact]| {
            let mut days = visits
                .iter()
                .filter(|visit| !describe::is_clerical(visit))
                .filter_map(|visit| Some((visit.date.as_ref()?.first_day(), visit)));
            days.find(|(day, _)| *day < today).map(|(day, visit)| (day, visit.clone()))
        };
        let call = |limit| ToolCall::Encounters(Events::new(None, limit));
        Ok(earlier(&self.reader.newest(call, Some(2), |visits| earlier(visits).is_some()).await?.facts))
    }

    async fn events(&mut self, call: fn(Events) -> ToolCall, most: usize) -> Result<ToolResult> {
        Ok(cut(self.reader.try_call(call(Events::new(None, Some(most + 1)))).await?, most))
    }

    /// A part as Markdown, and whether the chart had anything for it.
    pub async fn part(&mut self, part: Part) -> Result<(String, bool)> {
        let scope = if self.view.is_some() { " for this specialty" } else { "" };
        let result = match part {
            Part::Conditions => self.conditions().await?,
            Part::Medications => self.medicines(ToolCall::ActiveMedications(Nothing {})).await?,
            Part::TherapiesTried => {
                cut(self.medicines(ToolCall::MedicationHistory(Default::default())).await?, 3 * MOST_EVENTS)
            }
            Part::Results => self.key_results().await?,
            Part::Allergies => {
                let result = self.reader.try_call(ToolCall::Allergies(Nothing {})).await?;
                return Ok((describe::list(&result, NO_ALLERGIES), !result.facts.is_empty()));
            }
            Part::Procedures => self.events(ToolCall::Procedures, MOST_EVENTS).await?,
            Part::Visits => self.events(ToolCall::Encounters, MOST_EVENTS / 2).await?,
            Part::Coverage => self.reader.try_call(ToolCall::Coverage(Nothing {})).await?,
            Part::Flags => {
                return Ok((
                    describe::list(&self.reader.try_call(ToolCall::ReviewFlags(Nothing {})).await?, "").trim().into(),
                    true,
                ));
            }
            Part::Changes => return Ok((self.changes().await?, true)),
            Part::Gaps => return Ok((self.gaps().await?, true)),
            Part::Questions => return Ok((self.questions().await?, true)),
        };
        Ok((describe::list(&result, &format!("None recorded{scope}.")), !result.facts.is_empty()))
    }

    async fn changes(&mut self) -> Result<String> {
        let Some((day, visit)) = self.last_visit().await? else {
            return Ok("No earlier visit could be found to compare with.".into());
        };
        let since = Period { from: Some(day), to: None };
        let changed = |fact: &Fact| {
            since.contains(fact.date.as_ref()) || fact.end.as_deref().is_some_and(|end| since.contains(Some(end)))
        };
        let mut facts = self.medicines(ToolCall::MedicationHistory(Default::default())).await?.facts;
        facts.extend(self.conditions().await?.facts);
        let mut lines: Vec<String> = facts.iter().filter(|fact| changed(fact)).map(describe::line).collect();
        for result in self.key_results().await?.facts.iter().filter(|fact| changed(fact)) {
            let history =
                History { name: Some(describe::test_name(result).into()), limit: Some(2), ..History::default() };
            let earlier = self
                .reader
                .try_call(ToolCall::ObservationHistory(history))
                .await?
                .facts
                .into_iter()
                .find(|fact| !fact.ties_with(result));
            lines.push(
                describe::line(result)
                    + &earlier
                        .map(|fact| format!("; before that {}", describe::measurement(&fact)))
                        .unwrap_or_default(),
            );
        }
        Ok(format!(
            "From the last visit, on {} [{}], onwards:\n\n{}",
            show_day(day),
            visit.source,
            bullets(lines, "Nothing new is recorded.")
        ))
    }

    async fn gaps(&mut self) -> Result<String> {
        let (relevant, results) =
            (self.relevant_tests().await?, self.reader.try_call(ToolCall::LatestResults(Nothing {})).await?);
        if results.status == Status::Unavailable {
            return Ok(describe::list(&results, ""));
        }
        let latest = |id: &String| results.facts.iter().find(|fact| fact.test.as_ref() == Some(id));
        let mut lines: Vec<String> =
            relevant.iter().filter_map(latest).filter(|fact| fact.stale).map(describe::line).collect();
        let never = relevant.iter().filter(|id| latest(id).is_none() && !Series::PRESSURES.contains(&id.as_str()));
        // BNP is not missing where its twin, NT-proBNP, is followed.
        let has_twin = |test: &&Test| test.related.iter().filter_map(latest).any(|twin| twin.unit == test.unit);
        let never = never.filter_map(|id| TERMS.by_id(Family::Tests, id)?.test()).filter(|test| !has_twin(test));
        let never: Vec<&str> = never.map(|test| test.label.as_str()).collect();
        if results.has_note(NoteKind::Incomplete) {
            lines.push("Only some results could be read, so what is missing is not known.".into());
        } else if !never.is_empty() {
            lines.push(format!("Often followed for these problems, with no result here: {}.", join_list(&never)));
        }
        let allergies = self.reader.try_call(ToolCall::Allergies(Nothing {})).await?;
        if allergies.status == Status::NoneRecorded {
            lines.push(NO_ALLERGIES.into());
        }
        let notable = results
            .notes
            .iter()
            .chain(&allergies.notes)
            .filter(|note| matches!(note.kind, NoteKind::Conflict | NoteKind::NewerWithoutValue));
        lines.extend(notable.map(|note| note.text.clone()));
        Ok(bullets(lines, "Nothing stale, missing or conflicting was found among the tests for these problems."))
    }

    async fn questions(&mut self) -> Result<String> {
        let mut questions = Vec::new();
        for fact in self.conditions().await?.facts {
            for row in describe::concepts(Family::Conditions, &fact).into_iter().filter_map(Concept::condition).take(1)
            {
                row.questions
                    .iter()
                    .rev()
                    .take(2)
                    .for_each(|question| push_new(&mut questions, format!("{}: {question}", row.label)));
            }
        }
        Ok(bullets(questions.into_iter().take(MOST_EVENTS), "The problem list suggests none."))
    }

    /// Headed parts, one after another.
    pub async fn sections(&mut self, parts: &[(&str, Part)]) -> Result<String> {
        self.reader.prefetch(&[Section::Conditions, Section::Medicines, Section::Allergies, Section::Results]).await;
        let mut sections = Vec::new();
        for (heading, part) in parts {
            sections.push(format!("### {heading}\n\n{}", self.part(*part).await?.0));
        }
        Ok(sections.join("\n\n"))
    }

    pub async fn summary(&mut self) -> Result<String> {
        let mut parts = vec![
            ("Problems", Part::Conditions),
            ("Medicines", Part::Medications),
            ("Allergies", Part::Allergies),
            ("Latest results", Part::Results),
        ];
        if self.view.is_none() && self.reader.may_call(crate::domain::tool::Tool::ReviewFlags) {
            parts.push(("Review flags", Part::Flags));
        }
        self.sections(&parts).await
    }

    pub async fn brief(&mut self) -> Result<String> {
        let first = self.sections(&[("Flags", Part::Flags), ("Allergies", Part::Allergies)]).await?;
        let problems = self.problems().await?;
        let last =
            self.sections(&[("What changed", Part::Changes), ("Stale, missing or conflicting", Part::Gaps)]).await?;
        let unsearched = "Notes, reports, immunisations, procedures, care plans, referrals, dispensing records, and anything held by another organisation.";
        Ok(format!(
            "{first}\n\n### Problems, with their medicines and results\n\n{problems}\n\n{last}\n\n### Not searched\n\n{unsearched}"
        ))
    }

    /// Each medicine goes under the problem that its order names, or else under those that it is usual for.
    async fn problems(&mut self) -> Result<String> {
        let (conditions, medicines) =
            (self.conditions().await?, self.medicines(ToolCall::ActiveMedications(Nothing {})).await?);
        let results = self.reader.try_call(ToolCall::LatestResults(Nothing {})).await?;
        let is_stated =
            |medicine: &Fact| conditions.facts.iter().any(|condition| medicine.reasons.contains(&condition.source));
        let (mut lines, mut placed) = (Vec::new(), Vec::new());
        for condition in &conditions.facts {
            let (tests, classes) = usual_for(condition);
            let is_usual = |medicine: &Fact| {
                describe::concepts(Family::Medicines, medicine)
                    .iter()
                    .any(|class| classes.iter().any(|id| *id == class.id()))
            };
            let belongs = |medicine: &&Fact| {
                if is_stated(medicine) { medicine.reasons.contains(&condition.source) } else { is_usual(medicine) }
            };
            let its_results =
                tests.iter().flat_map(|id| results.facts.iter().filter(|fact| fact.test.as_ref() == Some(*id)));
            let fresh: Vec<&Fact> = medicines
                .facts
                .iter()
                .filter(belongs)
                .chain(its_results.take(4))
                .filter(|fact| !placed.contains(fact))
                .collect();
            placed.extend(&fresh);
            lines.push(
                fresh
                    .iter()
                    .fold(describe::line(condition), |line, fact| format!("{line}\n  - {}", describe::line(fact))),
            );
        }
        let others: Vec<&Fact> = medicines.facts.iter().filter(|fact| !placed.contains(fact)).collect();
        if !others.is_empty() {
            lines.push(
                others
                    .iter()
                    .fold("Other medicines".to_owned(), |line, fact| format!("{line}\n  - {}", describe::line(fact))),
            );
        }
        let grouping = "Each item is listed once. A medicine whose order names no problem is placed by its usual use.";
        let unread = if medicines.status == Status::Unavailable { "\n\nMedicines could not be read." } else { "" };
        let list = bullets(lines, &describe::absence(&conditions, "No active problems or medicines are recorded."));
        Ok(format!("{list}{unread}{}{}\n\n*{grouping}*", describe::notes(&conditions), describe::notes(&medicines)))
    }

    /// A chart of these results, marking the starts and stops of medicines that bear on the test.
    pub async fn trend(&mut self, mut results: Vec<Fact>) -> Result<Option<Trend>> {
        let unit = results.first().and_then(|fact| fact.magnitude_unit().map(str::to_owned));
        results.retain(|fact| {
            fact.date.is_some() && fact.magnitude().is_some() && fact.magnitude_unit() == unit.as_deref()
        });
        results.truncate(TREND_POINTS);
        let [newest, .., oldest] = results.as_slice() else { return Ok(None) };
        let span = Period {
            from: oldest.date.as_ref().map(|date| date.first_day()),
            to: newest.date.as_ref().map(|date| date.last_day()),
        };
        let related = TERMS
            .conditions
            .iter()
            .filter(|row| newest.test.as_ref().is_some_and(|test| row.tests.iter().take(2).any(|id| id == test)));
        let watched = newest.test.iter().flat_map(|test| super::tools::flags::medicines_watched_with(test));
        let classes: Vec<String> = related.flat_map(|row| &row.classes).chain(watched).cloned().collect();
        let mut markers = Vec::new();
        for medicine in
            narrowed(self.reader.named(ToolCall::MedicationHistory, None).await?, Family::Medicines, Some(&classes))
                .facts
        {
            let name = describe::concepts(Family::Medicines, &medicine)
                .first()
                .map_or("medicine", |ingredient| ingredient.label());
            let events = [
                (medicine.date, medicine.date_of.as_deref().unwrap_or("started")),
                (medicine.end.map(|end| *end), "ended"),
            ];
            for (date, what) in events.into_iter().filter(|(date, _)| span.contains(date.as_ref())) {
                markers.extend(date.map(|date| Marker { label: format!("{name} {what}"), date }));
            }
        }
        // A repeat prescription is not a new start.
        markers.sort_by_key(|marker| marker.date.millis());
        let mut firsts: Vec<Marker> = Vec::new();
        for marker in markers {
            if firsts.iter().all(|earlier| earlier.label != marker.label) {
                firsts.push(marker);
            }
        }
        // Marks on one day would be drawn over each other.
        firsts.dedup_by(|later, earlier| {
            let is_same_day = later.date.first_day() == earlier.date.first_day();
            if is_same_day {
                earlier.label = format!("{}, {}", earlier.label, later.label);
            }
            is_same_day
        });
        Ok(Some(Trend { label: describe::test_name(newest).into(), markers: firsts, results }))
    }

    pub async fn trend_of(&mut self, test: &str) -> Result<Option<Trend>> {
        let history = History { name: Some(test.to_owned()), limit: Some(TREND_POINTS), ..History::default() };
        let results = self.reader.try_call(ToolCall::ObservationHistory(history)).await?.facts;
        self.trend(results).await
    }

    /// Charts of the first few key results that have a history.
    pub async fn key_trends(&mut self, most: usize) -> Result<Vec<Trend>> {
        let mut trends: Vec<Trend> = Vec::new();
        for fact in self.key_results().await?.facts {
            let name = describe::test_name(&fact);
            if trends.len() < most && trends.iter().all(|trend| trend.label != name) {
                trends.extend(self.trend_of(name).await?.filter(|trend| trend.results.len() > 2));
            }
        }
        Ok(trends)
    }
}

pub const NO_ALLERGIES: &str = "No allergies are recorded. That is not a statement that there are none.";
