//! FHIR sources, and the narrow read-only tools over them.
//!
//! A source (the store, or a live server) yields records. Each record is read once into entries, which a
//! shelf holds for one section of one chart. Tools are pure functions of shelves, and a [`Reader`] is the
//! only way to call them.

pub mod describe;
pub mod digest;
mod entry;
mod fhir;
pub mod import;
mod patients;
pub mod question;
mod reader;
mod remote;
mod shelf;
mod source;
pub mod terms;
mod tools;

pub use entry::Name;
pub use patients::{FoundPatients, search_terms};
pub use reader::{Reader, SourceView};
pub use shelf::Section;
pub use source::Charts;
pub use tools::flags::rule_count;
