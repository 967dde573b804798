//! Tests of the whole product, in one binary so that it is linked once.
//! With `TEST_DATABASE_URL` set, each test gets a database of its own on that PostgreSQL server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agents;
mod answers;
mod audit;
mod commands;
mod evaluation;
mod import;
mod live;
mod long_charts;
mod model;
mod properties;
mod records;
mod routes;
mod sessions;
mod support;
