//! Where something was read from.

use std::{fmt, path::Path, sync::Arc};

use crate::{chart::Section, domain::error::Result, store::Keys};

#[derive(Clone)]
pub struct Place {
    file: Arc<Path>,
    /// Keyed hashes of the file's folder and of each folder above that, nearest first.
    pub folders: Arc<[i64]>,
    pub line: Option<usize>,
}

impl Place {
    pub fn of(file: &Path, keys: &Keys) -> Result<Self> {
        // Some exports have a folder for each type of resource. Together they are one.
        let is_for_a_type = |folder: &&Path| {
            let name = folder.file_name().unwrap_or_default();
            let types = <Section as strum::VariantArray>::VARIANTS.iter().flat_map(|section| section.resource_types());
            types.chain(&["Patient", "Medication", "Binary"]).any(|kind| name.eq_ignore_ascii_case(kind))
        };
        let absolute = std::path::absolute(file)?;
        let folders = absolute.ancestors().skip(1).skip_while(is_for_a_type);
        let folders = folders.map(|folder| keys.short_hash(&["folder", &folder.to_string_lossy()])).collect();
        Ok(Self { file: file.into(), folders, line: None })
    }

    pub fn at_line(&self, line: usize) -> Self {
        Self { line: Some(line), ..self.clone() }
    }

    pub fn folder(&self) -> i64 {
        self.folders.first().copied().unwrap_or_default()
    }

    pub fn file(&self) -> impl fmt::Display {
        self.file.display()
    }

    pub fn file_name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file().fmt(f)?;
        self.line.map_or(Ok(()), |line| write!(f, " line {line}"))
    }
}
