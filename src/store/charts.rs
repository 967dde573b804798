//! Imported resources.

use std::collections::BTreeMap;

use chrono::{Datelike, NaiveDate};

use super::{Changes, Store, sql::Insert};
use crate::domain::error::{Error, Result};

/// Local days and instants can disagree about order by up to this many days.
const ZONE_MARGIN: i64 = 2;
const NO_STRAND: i64 = 0;

macro_rules! unless_older {
    ($($column:literal),*) => {
        concat!($(
            ", ", $column, " = CASE WHEN excluded.updated BETWEEN 1 AND resources.updated - 1 THEN resources.", $column,
            " ELSE excluded.", $column, " END",
        )*)
    };
}

const RESOURCE: Insert = Insert {
    into: "resources (patient_key, section, key, strand, day, updated, import, sealed)",
    on_conflict: concat!(
        " ON CONFLICT (patient_key, section, key) DO UPDATE SET import = excluded.import, \
         updated = CASE WHEN excluded.updated < resources.updated THEN resources.updated ELSE excluded.updated END",
        unless_older!("strand", "day", "sealed"),
    ),
};
const SHARED: Insert = Insert {
    into: "shared_resources (key, folder_hash, sealed)",
    on_conflict: " ON CONFLICT (key, folder_hash) DO UPDATE SET sealed = excluded.sealed",
};

/// Where a resource is filed. `key` is a hash of the patient, the type and the id.
pub struct Place<'a> {
    pub patient_key: &'a str,
    pub section: i64,
    pub key: i64,
}

#[derive(Clone, Copy)]
pub struct Strand {
    id: i64,
    shift: i64,
}

pub struct NewResource {
    pub strand: Option<(Strand, NaiveDate)>,
    /// `meta.lastUpdated`, or 0.
    pub updated: i64,
    pub content: Vec<u8>,
}

/// Some of a section's resources.
#[derive(Default)]
pub struct Resources {
    /// Each with its strand.
    pub contents: Vec<(i64, Vec<u8>)>,
    /// The strands that may have more, each with the day from which nothing was left unread.
    pub cuts: Vec<(i64, NaiveDate)>,
}

fn row_name(patient_key: &str, key: i64) -> String {
    format!("resources/{patient_key}/{key}")
}

impl Store {
    pub fn resource_key(&self, patient_key: &str, reference: &str) -> i64 {
        self.keys.short_hash(&["resource", patient_key, reference])
    }

    /// What is added to a date before it is stored.
    fn secret_shift(&self, of: i64) -> i64 {
        (self.keys.short_hash(&["shift", &of.to_string()]) >> 2).abs()
    }

    pub fn strand(&self, patient_key: &str, name: &str) -> Strand {
        let id = self.keys.short_hash(&["strand", patient_key, name]);
        Strand { id, shift: self.secret_shift(id) }
    }

    /// Upserts a resource, unless the stored one has a later `meta.lastUpdated`.
    pub fn save_resource(&self, place: Place, resource: NewResource, import: i64) -> Result<Changes> {
        let Place { patient_key, section, key } = place;
        let shifted =
            |(strand, day): (Strand, NaiveDate)| (strand.id, i64::from(day.num_days_from_ce()) + strand.shift);
        let (strand, day) = resource.strand.map_or((NO_STRAND, 0), shifted);
        let updated = if resource.updated == 0 { 0 } else { resource.updated + self.secret_shift(key) };
        let sealed = self.keys.seal_bytes(&row_name(patient_key, key), resource.content)?;
        let row = values![patient_key, section, key, strand, day, updated, import, sealed];
        Ok(Changes::default().insert(RESOURCE, [row]))
    }

    pub fn save_shared(&self, reference: &str, folder: i64, content: Vec<u8>) -> Result<Changes> {
        let key = self.resource_key("", reference);
        let sealed = self.keys.seal_bytes(&row_name(&folder.to_string(), key), content)?;
        Ok(Changes::default().insert(SHARED, [values![key, folder, sealed]]))
    }

    /// The newest `depth` of one strand, or of every strand, and what may tie with them. Those in no strand are all read.
    pub async fn resources(&self, patient_key: &str, section: i64, only: Option<i64>, depth: u32) -> Result<Resources> {
        const HERE: &str = "FROM resources WHERE patient_key = $1 AND section = $2";
        let mut query = sql!("", patient_key, section, i64::from(depth) - 1);
        // Neither engine skips through an index by itself.
        let strands = match only {
            Some(strand) => format!("SELECT CAST({} AS BIGINT)", query.bind(strand)),
            None => format!(
                "SELECT min(strand) {HERE} UNION ALL \
                 SELECT (SELECT min(strand) {HERE} AND strand > s.id) FROM strands s WHERE s.id IS NOT NULL"
            ),
        };
        query.text = format!(
            "WITH RECURSIVE strands (id) AS ({strands}), cuts AS MATERIALIZED \
             (SELECT id, (SELECT day {HERE} AND strand = s.id ORDER BY day DESC LIMIT 1 OFFSET $3) AS day FROM strands s) \
             SELECT r.strand, c.day, r.key, r.sealed FROM cuts c CROSS JOIN resources r WHERE r.patient_key = $1 \
             AND r.section = $2 AND r.strand = c.id AND r.day >= coalesce(c.day, 0) - {ZONE_MARGIN}"
        )
        .into();
        let (mut contents, mut cuts) = (Vec::new(), BTreeMap::new());
        for (strand, cut, key, sealed) in self.all::<(i64, Option<i64>, i64, Vec<u8>)>(query).await? {
            cuts.extend(cut.filter(|_| strand != NO_STRAND).map(|day| (strand, day)));
            contents.push((strand, self.keys.open_bytes(&row_name(patient_key, key), sealed)?));
        }
        let unshifted = |(strand, day): (i64, i64)| {
            let day =
                i32::try_from(day - self.secret_shift(strand)).ok().and_then(NaiveDate::from_num_days_from_ce_opt);
            Ok((strand, day.ok_or_else(|| Error::internal("a stored day was altered"))?))
        };
        Ok(Resources { contents, cuts: cuts.into_iter().map(unshifted).collect::<Result<_>>()? })
    }

    pub async fn resource(&self, patient_key: &str, section: i64, reference: &str) -> Result<Option<Vec<u8>>> {
        let key = self.resource_key(patient_key, reference);
        let query = "SELECT sealed FROM resources WHERE patient_key = $1 AND section = $2 AND key = $3";
        let row = self.first(sql!(query, patient_key, section, key)).await?;
        row.map(|(sealed,)| self.keys.open_bytes(&row_name(patient_key, key), sealed)).transpose()
    }

    /// Only from the same folder: another export's `Medication/1` is another medicine.
    pub async fn shared_resource(&self, reference: &str, folder: i64) -> Result<Option<Vec<u8>>> {
        let key = self.resource_key("", reference);
        let row = self
            .first(sql!("SELECT sealed FROM shared_resources WHERE key = $1 AND folder_hash = $2", key, folder))
            .await?;
        row.map(|(sealed,)| self.keys.open_bytes(&row_name(&folder.to_string(), key), sealed)).transpose()
    }

    pub fn erase_shared(&self, reference: &str, folder: i64) -> Changes {
        Changes::of([sql!(
            "DELETE FROM shared_resources WHERE key = $1 AND folder_hash = $2",
            self.resource_key("", reference),
            folder
        )])
    }
}
