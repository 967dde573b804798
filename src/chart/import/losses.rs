//! Losses that name no resource: a file that is cut off, or a search that stops before its last page.
//! Each is a gap in the charts that it may touch, until a file of that name, or a last page, is imported for them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Report, batch::Batch, people::People, place::Place};
use crate::domain::error::Result;

#[derive(Default)]
struct Loss {
    patients: HashSet<String>,
    /// It is not about one patient, so any chart that is spread over the folder may have had something there.
    is_anyones: bool,
    /// For a search, the file of a page that links onwards.
    page: Option<String>,
}

#[derive(Default)]
pub struct Losses {
    /// By name and folder.
    open: BTreeMap<(String, i64), Loss>,
    /// The same for what was read to its end, with the patients on a search's last pages.
    whole: HashMap<(String, i64), HashSet<String>>,
    /// The FHIR ids of the patients that the file being read has been about.
    subjects: HashSet<String>,
}

fn of_file(place: &Place) -> (String, i64) {
    (format!("file {}", place.file_name()), place.folder())
}

impl Losses {
    pub fn note_subject(&mut self, id: &str) {
        if !self.subjects.contains(id) {
            self.subjects.insert(id.to_owned());
        }
    }

    /// Part of this file is lost, for these patients, or for anyone if it names none.
    pub fn lose(&mut self, place: &Place, patients: HashSet<String>) {
        let loss = self.open.entry(of_file(place)).or_default();
        loss.is_anyones |= patients.is_empty();
        loss.patients.extend(patients);
    }

    pub fn note_page(&mut self, resource_type: &str, subjects: HashSet<String>, has_next: bool, place: &Place) {
        let search = (format!("pages of {resource_type}"), place.folder());
        if has_next {
            let loss = self.open.entry(search).or_default();
            loss.is_anyones |= subjects.len() > 1;
            loss.patients.extend(subjects);
            loss.page = Some(place.to_string());
        } else {
            self.whole.entry(search).or_default().extend(subjects);
        }
    }

    pub fn end_file(&mut self, place: &Place) {
        let subjects = std::mem::take(&mut self.subjects);
        match self.open.get_mut(&of_file(place)) {
            Some(loss) if loss.is_anyones => loss.patients.extend(subjects),
            Some(_) => {}
            None => _ = self.whole.insert(of_file(place), HashSet::new()),
        }
    }

    /// Files the gaps, and returns the names of what was read whole.
    pub fn finish(self, people: &People, batch: &mut Batch, report: &mut Report) -> Result<Vec<String>> {
        for (which, mut loss) in self.open {
            let (name, folder) = &which;
            // Any last page ends a search across patients, but a search for one is ended only by their own.
            match self.whole.get(&which) {
                Some(_) if loss.is_anyones => continue,
                Some(finished) => loss.patients.retain(|patient| !finished.contains(patient)),
                None if loss.is_anyones => loss.patients.extend(people.spread_over(*folder).cloned()),
                None => {}
            }
            if let Some(page) = loss.page.as_ref().filter(|_| !loss.patients.is_empty()) {
                report.lose("the later pages of a search, which are not in its folder", page);
            }
            loss.patients.iter().try_for_each(|patient| batch.add_loss(patient, name))?;
        }
        Ok(self.whole.into_keys().map(|(name, _)| name).collect())
    }
}
