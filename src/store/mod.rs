//! All SQL, and encryption. Each query is written once, for both SQLite and PostgreSQL.
//!
//! Reads are methods of [`Store`]. Most writes return [`Changes`], which the audit journal commits
//! together with the events that describe them.

#[macro_use]
mod sql;

pub mod audit;
pub mod charts;
mod connect;
mod copy;
mod housekeeping;
mod imports;
mod keys;
mod launches;
pub mod notebook;
pub mod patients;
mod sessions;
mod settings;
pub mod threads;
pub mod users;

use std::{path::PathBuf, sync::Arc};

pub use connect::Location;
pub use keys::{Keys, private_file, random_id};
pub use sessions::{SESSION_USER, SessionRows};
pub use sql::{Changes, Transaction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

#[derive(Clone)]
pub struct Store {
    readers: sqlx::AnyPool,
    /// One connection, so that this process's writers queue fairly instead of polling for the lock.
    writer: sqlx::AnyPool,
    pub engine: Engine,
    /// This process created the database.
    pub is_new: bool,
    pub keys: Arc<Keys>,
    pub data_dir: Arc<PathBuf>,
}
