//! What an import records beside its resources: which charts changed, and what is missing from them.

use std::collections::HashSet;

use super::{Changes, Store, settings::set_number, sql::Insert};
use crate::domain::error::Result;

const TOUCH: Insert = Insert {
    into: "patients (key, version, imported, unfinished_import)",
    on_conflict: " ON CONFLICT (key) DO UPDATE SET version = excluded.version, imported = excluded.imported, \
        unfinished_import = excluded.unfinished_import",
};
const GAP: Insert = Insert {
    into: "chart_gaps (patient_key, key, import)",
    on_conflict: " ON CONFLICT (patient_key, key) DO UPDATE SET import = excluded.import",
};

impl Store {
    /// The key of a gap that is a whole file or search, which is the same in every chart.
    pub fn loss_key(&self, name: &str) -> i64 {
        self.keys.short_hash(&["loss", name])
    }

    pub fn save_gap(&self, patient_key: &str, key: i64, import: i64) -> Changes {
        Changes::default().insert(GAP, [values![patient_key, key, import]])
    }

    /// Marks charts as changed, and as incomplete until their import finishes.
    pub fn touch_charts<'a>(&self, keys: impl Iterator<Item = &'a String>, import: i64, now: i64) -> Changes {
        Changes::default().insert(TOUCH, keys.map(|key| values![key.as_str(), rand::random::<i64>(), now, import]))
    }

    pub fn touch_shared(&self) -> Changes {
        Changes::of([set_number("shared_version", rand::random())])
    }

    /// Patient keys, each with a folder in which its id was found to be another person's.
    pub async fn strangers(&self) -> Result<Vec<(String, i64)>> {
        self.all(sql!("SELECT patient_key, folder_hash FROM strangers")).await
    }

    pub fn remember_stranger(&self, patient_key: &str, folder: i64) -> Changes {
        let insert = "INSERT INTO strangers (patient_key, folder_hash) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        Changes::of([sql!(insert, patient_key, folder)])
    }

    pub fn forget_stranger(&self, patient_key: &str, folder: i64) -> Changes {
        Changes::of([sql!("DELETE FROM strangers WHERE patient_key = $1 AND folder_hash = $2", patient_key, folder)])
    }

    /// Drops and counts what an import did not bring for these patients, but not the last good copy of what it brought broken.
    pub async fn drop_unimported(&self, patient_keys: &[String], import: i64) -> Result<u64> {
        let resources = "DELETE FROM resources WHERE patient_key = $1 AND import <> $2 AND key NOT IN \
                         (SELECT key FROM chart_gaps WHERE patient_key = $1 AND import = $2)";
        let (mut transaction, mut dropped) = (self.begin().await?, 0);
        for key in patient_keys.iter().map(String::as_str) {
            dropped += transaction.run(sql!(resources, key, import)).await?;
            transaction
                .run(sql!("DELETE FROM chart_gaps WHERE patient_key = $1 AND import <> $2", key, import))
                .await?;
            transaction
                .run(sql!("UPDATE patients SET version = $2 WHERE key = $1", key, rand::random::<i64>()))
                .await?;
        }
        transaction.commit().await?;
        Ok(dropped)
    }

    /// How many of an unfinished import's charts have no Patient yet.
    pub async fn charts_without_patient(&self, import: i64) -> Result<i64> {
        let query = "SELECT count(*) FROM patients WHERE unfinished_import = $1 AND sealed IS NULL";
        Ok(self.first(sql!(query, import)).await?.map_or(0, |(count,)| count))
    }

    /// Closes the gaps in its charts that the import has mended. `whole` names the files and searches that it read whole.
    pub async fn finish_import(&self, import: i64, whole: &[String]) -> Result<Changes> {
        let resources = "DELETE FROM chart_gaps WHERE import <> $1 AND EXISTS (SELECT 1 FROM resources r \
                         WHERE r.patient_key = chart_gaps.patient_key AND r.key = chart_gaps.key AND r.import = $1)";
        let loss = "DELETE FROM chart_gaps WHERE import <> $1 AND key = $2 \
                    AND patient_key IN (SELECT key FROM patients WHERE unfinished_import = $1)";
        let open: HashSet<(i64,)> = self.all(sql!("SELECT DISTINCT key FROM chart_gaps")).await?.into_iter().collect();
        let mended = whole.iter().map(|name| self.loss_key(name)).filter(|key| open.contains(&(*key,)));
        let finished = sql!("UPDATE patients SET unfinished_import = NULL WHERE unfinished_import = $1", import);
        Ok(Changes::of(mended.map(|key| sql!(loss, import, key)).chain([sql!(resources, import), finished])))
    }
}
