//! Copying a whole database, which is how backups, restores and moves between engines work.

use futures_util::TryStreamExt;
use sqlx::Row;

use super::{Engine, Store, sql::Value};
use crate::domain::error::{Error, Result};

const ROWS_IN_MEMORY: usize = 512;

/// Every table that holds lasting data, with each column's type: number, text or bytes.
/// Sessions, launches and sign-in attempts are left behind, so a restore signs everyone out.
const TABLES: &[(&str, &str, &str)] = &[
    ("settings", "name, number, sealed", "tnb"),
    ("users", "name, role, password, identity_hash, disabled, reset_at", "ttttnn"),
    ("tokens", "hash, kind, user_name, patient_key, created, expires", "ttttnn"),
    ("consents", "user_name, agent_id, granted", "ttn"),
    ("break_glass", "user_name, patient_key, expires", "ttn"),
    ("patients", "key, sealed, updated, version, imported, unfinished_import", "tbnnnn"),
    ("patient_terms", "term, patient_key", "nt"),
    ("resources", "patient_key, section, key, strand, day, updated, import, sealed", "tnnnnnnb"),
    ("chart_gaps", "patient_key, key, import", "tnn"),
    ("strangers", "patient_key, folder_hash", "tn"),
    ("shared_resources", "key, folder_hash, sealed", "nnb"),
    ("threads", "id, user_name, patient_key, created", "tttn"),
    ("turns", "thread_id, at, sealed_memory, sealed", "tnbb"),
    ("notebook", "id, user_name, patient_key, agent_id, kind, at, filed, sealed", "tttttnnb"),
    (
        "audit_events",
        "seq, ts, event, allowed, user_name, agent_id, patient_key, request_id, sealed, hash",
        "nntnttttbb",
    ),
    ("audit_bodies", "seq, patient_key, sealed", "ntb"),
    ("audit_counts", "day, metric, total", "ntn"),
];

impl Store {
    /// Copies one consistent snapshot into an empty database under the same key, all or nothing.
    pub async fn copy_to(&self, target: &Store) -> Result<u64> {
        let mut into = target.begin().await?;
        if into.first::<(i64,)>(sql!("SELECT seq FROM audit_events LIMIT 1")).await?.is_some() {
            return Err(Error::invalid(
                "The target database already has data, and nothing is ever overwritten. \
                 Move chartwarden.db and its -wal and -shm files aside, or name an empty database.",
            ));
        }
        into.run(sql!("DELETE FROM settings")).await?;
        let begin = if self.engine == Engine::Sqlite { "BEGIN" } else { "BEGIN ISOLATION LEVEL REPEATABLE READ" };
        let (mut snapshot, mut copied) = (self.readers.begin_with(begin).await?, 0);
        for (table, columns, types) in TABLES {
            let select = sql!(format!("SELECT {columns} FROM {table}")).into_query();
            let mut chunks = select.fetch(&mut *snapshot).try_chunks(ROWS_IN_MEMORY);
            while let Some(rows) = chunks.try_next().await.map_err(|error| error.1)? {
                copied += rows.len() as u64;
                let rows = rows.iter().map(|row| values_of(row, types)).collect::<Result<_, _>>()?;
                into.insert_rows(&format!("{table} ({columns})"), "", rows).await?;
            }
        }
        into.commit().await?;
        Ok(copied)
    }
}

fn values_of(row: &sqlx::any::AnyRow, types: &str) -> Result<Vec<Value>, sqlx::Error> {
    let value = |(column, kind): (usize, char)| match kind {
        'n' => row.try_get(column).map(Value::Number),
        't' => row.try_get(column).map(Value::Text),
        _ => row.try_get(column).map(Value::Bytes),
    };
    types.chars().enumerate().map(value).collect()
}

#[cfg(test)]
mod tests {
    use crate::store::{Location, Store};

    #[tokio::test]
    async fn no_table_or_column_is_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location { data_dir: folder.path().into(), database_url: None, key_file: None };
        let store = Store::open(&location).await.unwrap();
        let query = "SELECT m.name, group_concat(c.name, ', ') FROM sqlite_master m, pragma_table_info(m.name) c \
                     WHERE m.type = 'table' AND m.name NOT IN ('sessions', 'launches', 'sign_in_attempts') GROUP BY 1";
        let schema = store.all::<(String, String)>(sql!(query)).await.unwrap();
        let mut copied: Vec<_> =
            super::TABLES.iter().map(|(table, columns, _)| (table.to_string(), columns.to_string())).collect();
        copied.sort();
        assert_eq!(schema, copied);
    }
}
