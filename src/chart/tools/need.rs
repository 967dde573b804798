//! How far back a call must read. A stored shelf starts with only the newest few of each strand.

use super::results;
use crate::{
    chart::{
        entry::{Entry, Name, Series, Standing},
        shelf::{Cut, Section, Shelf},
    },
    domain::{
        date::Period,
        tool::{Events, Named, Order, ToolCall},
    },
};

enum About {
    Everything,
    NotPast,
    Series(Vec<Series>),
    Name(Name),
}

pub struct Need {
    about: About,
    period: Period,
    /// How many of the newest are enough, if any number is.
    pub newest: Option<usize>,
}

impl Need {
    pub fn of(call: &ToolCall, section: Section, shelf: &Shelf) -> Self {
        let series = |code: &Option<String>, name: &Option<String>| {
            About::Series(results::with_halves(results::series_asked(shelf, code.as_deref(), name.as_deref())))
        };
        let named =
            |name: &Option<String>| Name::given(section, name.as_deref(), shelf).map_or(About::Everything, About::Name);
        let (about, newest) = match call {
            ToolCall::LatestObservation(test) => (series(&test.code, &test.name), Some(1)),
            ToolCall::ObservationHistory(history) => {
                (series(&history.code, &history.name), history.limit.filter(|_| history.order == Order::Newest))
            }
            ToolCall::LatestResults(_) | ToolCall::ReviewFlags(_) if section == Section::Results => {
                (About::Everything, Some(1))
            }
            ToolCall::ActiveMedications(_) | ToolCall::ReviewFlags(_) => (About::NotPast, None),
            ToolCall::MedicationHistory(Named { name }) => (named(name), None),
            ToolCall::Procedures(Events { name, limit }) | ToolCall::Encounters(Events { name, limit }) => {
                (named(name), *limit)
            }
            _ => (About::Everything, None),
        };
        let period =
            if let ToolCall::ObservationHistory(history) = call { history.period() } else { Period::default() };
        // A side or a stage is not part of a strand's name, so the newest few may all be of another.
        let newest = newest.filter(|_| !matches!(&about, About::Name(name) if name.is_qualified()));
        Self { about, period, newest: newest.map(|count| count.max(1)) }
    }

    /// The strands whose unread part could change the result.
    pub fn unmet(&self, shelf: &Shelf) -> Vec<i64> {
        shelf.cuts().iter().filter(|cut| !self.is_met(shelf, cut)).map(|cut| cut.strand).collect()
    }

    fn is_met(&self, shelf: &Shelf, cut: &Cut) -> bool {
        let counts = |entry: &&Entry| {
            let date = entry.fact.date.as_ref();
            (entry.series.is_none() || entry.fact.has_value())
                && date.is_some_and(|date| date.first_day() >= cut.whole_from)
                && self.period.contains(date)
        };
        let has_enough = |kind: &Entry| {
            let mut alike = shelf.entries_of(cut).filter(|entry| entry.series == kind.series).filter(counts);
            self.newest.is_some_and(|count| alike.nth(count - 1).is_some())
        };
        self.period.from.is_some_and(|from| from >= cut.whole_from)
            || shelf.kinds_of(cut).filter(|kind| self.concerns(kind)).all(has_enough)
    }

    fn concerns(&self, entry: &Entry) -> bool {
        match &self.about {
            About::Everything => true,
            About::NotPast => !matches!(entry.standing, Standing::Past | Standing::Negated),
            About::Series(asked) => entry.series.as_ref().is_some_and(|series| asked.contains(series)),
            About::Name(name) => entry.is_called(name),
        }
    }
}
