//! Statements, and the few ways to run them.

use std::{borrow::Cow, fmt::Write, time::Duration};

use sqlx::{Any, AssertSqlSafe, FromRow, any::AnyArguments, any::AnyRow, query::Query};

use super::{Engine, Store};
use crate::domain::error::{Error, Result};

const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const ROWS_PER_INSERT: usize = 64;

/// What `sqlx::Any` can carry.
#[derive(Clone)]
pub enum Value {
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! value_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}
value_from! {
    i64 => |number| Self::Number(Some(number)),
    Option<i64> => Self::Number,
    bool => |flag: bool| Self::Number(Some(flag.into())),
    &str => |text: &str| Self::Text(Some(text.to_owned())),
    String => |text| Self::Text(Some(text)),
    Option<&str> => |text: Option<&str>| Self::Text(text.map(str::to_owned)),
    Option<String> => Self::Text,
    Vec<u8> => |bytes| Self::Bytes(Some(bytes)),
}

#[derive(Clone)]
pub struct Sql {
    /// Built from literals and numbers alone: all text is bound.
    pub text: Cow<'static, str>,
    pub values: Vec<Value>,
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::sql::Value::from($value)),*] };
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::sql::Sql { text: $text.into(), values: values![$($value),*] }
    };
}

impl Sql {
    /// Binds one more value, and returns its placeholder.
    pub fn bind(&mut self, value: impl Into<Value>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    pub fn into_query(self) -> Query<'static, Any, AnyArguments> {
        self.values.into_iter().fold(sqlx::query(AssertSqlSafe(self.text.into_owned())), |query, value| match value {
            Value::Number(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
        })
    }
}

/// An INSERT whose rows may be gathered from many writers into a few statements.
#[derive(Clone, Copy, PartialEq)]
pub struct Insert {
    pub into: &'static str,
    pub on_conflict: &'static str,
}

/// Writes that succeed or fail together. Inserted rows go in before the other statements run.
#[derive(Clone, Default)]
#[must_use = "nothing is written until the changes are committed"]
pub struct Changes {
    rows: Vec<(Insert, Vec<Vec<Value>>)>,
    statements: Vec<Sql>,
}

impl Changes {
    pub(super) fn of(statements: impl IntoIterator<Item = Sql>) -> Self {
        Self { rows: Vec::new(), statements: statements.into_iter().collect() }
    }

    pub(super) fn insert(mut self, insert: Insert, rows: impl IntoIterator<Item = Vec<Value>>) -> Self {
        match self.rows.iter_mut().find(|(known, _)| *known == insert) {
            Some((_, known)) => known.extend(rows),
            None => self.rows.push((insert, rows.into_iter().collect())),
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.statements.is_empty()
    }

    pub fn and(mut self, other: Self) -> Self {
        self.statements.extend(other.statements);
        other.rows.into_iter().fold(self, |all, (insert, rows)| all.insert(insert, rows))
    }
}

/// Holds the database's one write lock, on either engine, until it is committed or dropped.
pub struct Transaction {
    pub(super) inner: sqlx::Transaction<'static, Any>,
    engine: Engine,
}

impl Transaction {
    pub(super) async fn run(&mut self, sql: Sql) -> Result<u64> {
        Ok(sql.into_query().execute(&mut *self.inner).await?.rows_affected())
    }

    pub(super) async fn first<T: for<'r> FromRow<'r, AnyRow>>(&mut self, sql: Sql) -> Result<Option<T>> {
        let rows = sql.into_query().fetch_all(&mut *self.inner).await?;
        Ok(rows.first().map(T::from_row).transpose()?)
    }

    pub async fn apply(&mut self, changes: Changes) -> Result<()> {
        for (insert, rows) in changes.rows {
            self.insert_rows(insert.into, insert.on_conflict, rows).await?;
        }
        for statement in changes.statements {
            self.run(statement).await?;
        }
        Ok(())
    }

    pub(super) async fn insert_rows(&mut self, into: &str, on_conflict: &str, rows: Vec<Vec<Value>>) -> Result<()> {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            // Powers of two keep the number of distinct prepared statements small.
            let count = 1 << rows.len().min(ROWS_PER_INSERT).ilog2();
            let (mut text, mut values) = (format!("INSERT INTO {into} VALUES "), Vec::new());
            for row in rows.by_ref().take(count) {
                text.push_str(if values.is_empty() { "(" } else { ",(" });
                for value in row {
                    values.push(value);
                    match self.engine {
                        // SQLite finds a numbered parameter by a linear search.
                        Engine::Sqlite => text.push_str("?,"),
                        Engine::Postgres => _ = write!(text, "${},", values.len()),
                    }
                }
                text.pop();
                text.push(')');
            }
            text.push_str(on_conflict);
            self.run(Sql { text: text.into(), values }).await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.inner.commit().await?)
    }
}

impl Store {
    pub(super) async fn all<T: for<'r> FromRow<'r, AnyRow>>(&self, sql: Sql) -> Result<Vec<T>> {
        let rows = sql.into_query().fetch_all(&self.readers).await?;
        Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    pub(super) async fn first<T: for<'r> FromRow<'r, AnyRow>>(&self, sql: Sql) -> Result<Option<T>> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    /// Runs one write, and returns the first row of its RETURNING clause.
    pub(super) async fn write_returning<T: for<'r> FromRow<'r, AnyRow>>(&self, sql: Sql) -> Result<Option<T>> {
        let mut transaction = self.begin().await?;
        let row = transaction.first(sql).await?;
        transaction.commit().await?;
        Ok(row)
    }

    /// Commits changes that need no audit event of their own.
    pub async fn commit(&self, changes: Changes) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.apply(changes).await?;
        transaction.commit().await
    }

    pub async fn begin(&self) -> Result<Transaction> {
        begin(&self.writer, self.engine).await
    }

    pub async fn ping(&self) -> Result<()> {
        self.first::<(i64,)>(sql!("SELECT seq FROM audit_events LIMIT 1")).await.map(drop)
    }
}

pub(super) async fn begin(writer: &sqlx::AnyPool, engine: Engine) -> Result<Transaction> {
    let statement = match engine {
        Engine::Sqlite => "BEGIN IMMEDIATE",
        Engine::Postgres => "BEGIN; SELECT pg_advisory_xact_lock(1129807441)",
    };
    // SQLite's own busy handler backs off to 100 ms, and would miss the short gaps that an import leaves.
    let deadline = tokio::time::Instant::now() + LOCK_PATIENCE;
    loop {
        match writer.begin_with(statement).await {
            Ok(inner) => return Ok(Transaction { inner, engine }),
            Err(error) if !is_busy(&error) => return Err(error.into()),
            Err(_) if tokio::time::Instant::now() > deadline => return Err(Error::overloaded()),
            Err(_) => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    }
}

fn is_busy(error: &sqlx::Error) -> bool {
    const SQLITE_BUSY: u32 = 5;
    let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
    code.is_some_and(|code| code < 1024 && code & 0xff == SQLITE_BUSY)
}
