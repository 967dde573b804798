//! Importing FHIR files. One thread parses and seals while the caller's task writes short batches.

mod batch;
mod document;
mod files;
mod items;
mod losses;
mod people;
mod place;
mod report;

use std::{path::PathBuf, time::Duration};

pub use report::Report;

use self::document::Outcome;
use super::Charts;
use crate::{
    access::Admin,
    audit::Kind,
    domain::{
        error::{Error, Result},
        patient::IMPORTED,
    },
    store::Changes,
};

/// Lets other processes take the write lock between batches.
const PAUSE: Duration = Duration::from_millis(1);

pub struct Import {
    pub paths: Vec<PathBuf>,
    /// Drop what the imported patients' new export no longer has.
    pub replace: bool,
    /// Counts the bytes read.
    pub progress: indicatif::ProgressBar,
}

impl Charts {
    /// Fails only if a path cannot be read or nothing was FHIR; all else is in the report.
    pub async fn import(&self, admin: &Admin, import: Import) -> Result<Report> {
        let inputs = files::list(&import.paths)?;
        import.progress.set_length(inputs.iter().map(|input| input.size).sum());
        let (id, now) = (rand::random::<i64>(), admin.origin().now);
        let (batches, mut to_write) = tokio::sync::mpsc::channel::<Changes>(2);
        let batch = batch::Batch::new(self.store.clone(), batches, id, now);
        let reading = tokio::task::spawn_blocking(move || {
            files::read_all(inputs, document::Importer::new(batch)?, &import.progress)
        });

        let mut started = Some(admin.event(Kind::Import).reason("started"));
        while let Some(changes) = to_write.recv().await {
            match started.take() {
                Some(event) => self.journal.commit(vec![event], changes).await?,
                None => {
                    tokio::time::sleep(PAUSE).await;
                    self.store.commit(changes).await?;
                }
            }
        }
        let Outcome { mut report, renewed, whole } = reading.await??;
        if !report.found_fhir {
            return Err(Error::invalid(format!(
                "Nothing was FHIR R4 JSON, so nothing was imported.\n{}",
                report.skips()
            )));
        }
        if import.replace {
            report.dropped = Some(match renewed.as_slice() {
                // A file that could not be read may hold what would otherwise be dropped.
                _ if report.lost_files => Err("some of the export could not be read"),
                [] => Err("the export has no Patient, or only older copies than those stored"),
                ids => Ok(self.drop_unimported(ids, id).await?),
            });
        }
        report.waiting_charts = self.store.charts_without_patient(id).await?;
        let event = admin
            .event(Kind::Import)
            .reason("finished")
            .input("loaded", report.total_loaded())
            .input("replace", import.replace);
        self.journal.commit(vec![event], self.store.finish_import(id, &whole).await?).await?;
        Ok(report)
    }

    async fn drop_unimported(&self, fhir_ids: &[String], import: i64) -> Result<u64> {
        let mut dropped = 0;
        for ids in fhir_ids.chunks(32) {
            let keys: Vec<String> = ids.iter().map(|id| self.store.patient_key(IMPORTED, id)).collect();
            dropped += self.store.drop_unimported(&keys, import).await?;
        }
        Ok(dropped)
    }
}
