//! Opening a database: connections, migrations and the check that the key is the right one.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use sqlx::{
    AnyPool, AssertSqlSafe, ConnectOptions,
    any::{AnyConnectOptions, AnyPoolOptions},
};

use super::{Engine, Keys, Store, Transaction, private_file, sql};
use crate::domain::error::{Error, Result};

/// The shared script, then SQLite's and PostgreSQL's own. A released one is never edited.
const MIGRATIONS: &[[&str; 3]] = &[[
    include_str!("../../migrations/0001_initial.sql"),
    include_str!("../../migrations/0001_initial.sqlite.sql"),
    include_str!("../../migrations/0001_initial.postgres.sql"),
]];

const SQLITE_PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;";
const SQLITE_WRITER_PRAGMAS: &str = "PRAGMA secure_delete = FAST; PRAGMA cache_size = -8000; PRAGMA wal_autocheckpoint = 8000; PRAGMA temp_store = MEMORY;";

#[derive(Clone, Debug)]
pub struct Location {
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub key_file: Option<PathBuf>,
}

impl Location {
    pub fn key_path(&self) -> PathBuf {
        self.key_file.clone().unwrap_or_else(|| self.data_dir.join("chartwarden.key"))
    }
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self> {
        let mut folder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        let data_dir = &location.data_dir;
        folder.recursive(true).create(data_dir).with_context(|| format!("cannot create {}", data_dir.display()))?;
        match &location.database_url {
            Some(url) if url.starts_with("postgres") => Self::connect(url, Engine::Postgres, location).await,
            Some(_) => Err(Error::invalid("--database-url must start with postgres://. Leave it out for SQLite.")),
            None => Self::open_file(&data_dir.join("chartwarden.db"), location).await,
        }
    }

    /// Opens a SQLite file, such as a backup, under the key of `location`.
    pub async fn open_file(path: &Path, location: &Location) -> Result<Self> {
        // SQLite gives its other files this one's mode. Closing an existing one would drop this process's locks.
        if !path.exists() {
            private_file()
                .append(true)
                .create(true)
                .open(path)
                .with_context(|| format!("cannot create {}", path.display()))?;
        }
        let escaped = std::path::absolute(path)?
            .display()
            .to_string()
            .replace('%', "%25")
            .replace('?', "%3F")
            .replace('#', "%23");
        Self::connect(&format!("sqlite://{escaped}"), Engine::Sqlite, location).await
    }

    async fn connect(url: &str, engine: Engine, location: &Location) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options =
            url.parse::<AnyConnectOptions>().context("the database URL is not valid")?.disable_statement_logging();
        let (writer_setup, reader_setup, readers) = match engine {
            Engine::Sqlite => (
                format!("{SQLITE_PRAGMAS}{SQLITE_WRITER_PRAGMAS} PRAGMA busy_timeout = 0;"),
                "PRAGMA query_only = ON; PRAGMA cache_size = -1000",
                4,
            ),
            Engine::Postgres => ("SET synchronous_commit = on; SET lock_timeout = '10s'".to_owned(), "SELECT 1", 8),
        };
        // A first connection of its own reports a refusal at once, where a pool would retry until its timeout.
        options.connect().await.context("cannot open the database")?;
        let writer = pool(&options, 1, writer_setup);
        let mut transaction = sql::begin(&writer, engine).await?;
        let is_new = migrate(&mut transaction, engine).await?;
        let keys = checked_keys(&mut transaction, &location.key_path()).await?;
        transaction.commit().await?;
        let readers = pool(&options, readers, reader_setup.to_owned());
        Ok(Self {
            readers,
            writer,
            engine,
            is_new,
            keys: Arc::new(keys),
            data_dir: Arc::new(location.data_dir.clone()),
        })
    }

    /// Leaves nothing in SQLite's write-ahead log, so that the one file can be moved.
    pub async fn close_into_one_file(&self) -> Result<()> {
        self.readers.close().await;
        sql!("PRAGMA journal_mode = DELETE").into_query().execute(&self.writer).await?;
        self.writer.close().await;
        Ok(())
    }

    pub fn is_closed(&self) -> bool {
        self.readers.is_closed()
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

fn pool(options: &AnyConnectOptions, size: u32, setup: String) -> AnyPool {
    AnyPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(Duration::from_secs(15))
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            let setup = AssertSqlSafe(setup.clone());
            Box::pin(async move { sqlx::Executor::execute(connection, sqlx::raw_sql(setup)).await.map(drop) })
        })
        .connect_lazy_with(options.clone())
}

/// Says whether the database was empty.
async fn migrate(transaction: &mut Transaction, engine: Engine) -> Result<bool> {
    let in_dialect = |script: &str| match engine {
        Engine::Postgres => script.to_owned(),
        Engine::Sqlite => {
            script.replace("BIGINT", "INTEGER").replace("BYTEA", "BLOB").replace("/* clustered */", "WITHOUT ROWID")
        }
    };
    let settings = "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, number BIGINT, sealed BYTEA)";
    transaction.run(sql!(in_dialect(settings))).await?;
    let version = transaction.first::<(i64,)>(sql!("SELECT number FROM settings WHERE name = 'schema'")).await?;
    let pending = MIGRATIONS
        .get(version.map_or(0, |(version,)| version as usize)..)
        .ok_or_else(|| Error::invalid("This database was written by a newer Chartwarden. Upgrade this one."))?;
    for [shared, sqlite, postgres] in pending {
        let script = in_dialect(shared) + if engine == Engine::Sqlite { sqlite } else { postgres };
        sqlx::Executor::execute(&mut *transaction.inner, sqlx::raw_sql(AssertSqlSafe(script))).await?;
    }
    if !pending.is_empty() {
        transaction.run(super::settings::set_number("schema", MIGRATIONS.len() as i64)).await?;
    }
    Ok(version.is_none())
}

/// Runs under the write lock, so two first starts cannot make two keys.
async fn checked_keys(transaction: &mut Transaction, path: &Path) -> Result<Keys> {
    const ROW: &str = "settings/key_check";
    let check = transaction.first::<(Vec<u8>,)>(sql!("SELECT sealed FROM settings WHERE name = 'key_check'")).await?;
    if check.is_none() && !path.exists() {
        Keys::create(path).with_context(|| format!("cannot create the key file {}", path.display()))?;
    }
    let keys = Keys::read(path)?;
    if let Some((sealed,)) = check {
        let wrong = |_| Error::invalid(format!("{} is not the key of this database.", path.display()));
        keys.open_bytes(ROW, sealed).map_err(wrong)?;
    } else {
        let sealed = keys.seal_bytes(ROW, Vec::new())?;
        transaction.run(sql!("INSERT INTO settings (name, sealed) VALUES ('key_check', $1)", sealed)).await?;
    }
    Ok(keys)
}
