//! Finding files and reading them as JSON documents: patients first, so that the order of files does not matter.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::PathBuf,
    sync::LazyLock,
};

use indicatif::ProgressBar;
use memchr::memmem::Finder;

use super::{
    document::{Importer, Outcome},
    place::Place,
};
use crate::domain::error::{Error, Result};

const LARGEST_DOCUMENT: u64 = 512 << 20;
const LARGEST_LINE: u64 = 64 << 20;
/// Lines are handed over in runs of about this size, so that their patients are looked up together.
const RUN_BYTES: usize = 128 << 10;

pub struct Input {
    path: PathBuf,
    pub size: u64,
}

pub fn list(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        let visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        for entry in
            walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible)
        {
            let entry = entry.map_err(|error| Error::invalid(format!("Cannot read {}: {error}", path.display())))?;
            if !entry.file_type().is_dir() {
                let size = File::open(entry.path()).and_then(|file| file.metadata()).map(|metadata| metadata.len());
                let size =
                    size.map_err(|error| Error::invalid(format!("Cannot read {}: {error}", entry.path().display())))?;
                inputs.push(Input { path: entry.into_path(), size });
            }
        }
    }
    Ok(inputs)
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Patients,
    Rest,
}

pub fn read_all(inputs: Vec<Input>, mut importer: Importer, progress: &ProgressBar) -> Result<Outcome> {
    let mut remaining = inputs;
    for pass in [Pass::Patients, Pass::Rest] {
        for input in std::mem::take(&mut remaining) {
            let (place, before) = (Place::of(&input.path, &importer.batch.store.keys)?, progress.position());
            let is_done = match read(&input, &place, pass, &mut importer, progress) {
                Ok(is_done) => Ok(is_done?),
                // What came before the damage is still imported in the second pass.
                Err(_) if pass == Pass::Patients => Ok(false),
                Err(error) => Err(format!("the file could not be read to its end: {error}")),
            };
            if is_done == Ok(false) {
                progress.set_position(before);
                remaining.push(input);
            } else {
                importer.end_file(&place, is_done.err());
            }
        }
    }
    importer.finish()
}

fn open(input: &Input, progress: &ProgressBar) -> io::Result<impl BufRead + use<>> {
    let file = progress.wrap_read(File::open(&input.path)?);
    let gzipped = input.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read> = if gzipped { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(1 << 18, text))
}

fn holds_patient(json: &[u8]) -> bool {
    static NAME: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\"Patient\""));
    let follows_key = |at: usize| {
        json[..at]
            .trim_ascii_end()
            .strip_suffix(b":")
            .is_some_and(|key| key.trim_ascii_end().ends_with(b"\"resourceType\""))
    };
    NAME.find_iter(json).any(follows_key)
}

/// Whether the file is done with. The outer error is the file's, the inner one the database's.
fn read(
    input: &Input,
    place: &Place,
    pass: Pass,
    importer: &mut Importer,
    progress: &ProgressBar,
) -> io::Result<Result<bool>> {
    let (mut reader, mut content) = (open(input, progress)?, Vec::new());
    while content.trim_ascii().is_empty() && (&mut reader).take(LARGEST_DOCUMENT).read_until(b'\n', &mut content)? > 0 {
    }
    let name = input.path.to_string_lossy().to_lowercase();
    let more_follows = !reader.fill_buf()?.trim_ascii().is_empty();
    let is_whole_line = || {
        content.trim_ascii_start().starts_with(b"{")
            && serde_json::from_slice::<serde::de::IgnoredAny>(&content).is_ok()
    };
    let named_lines = [".ndjson", ".jsonl"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending));
    if more_follows && (named_lines && content.trim_ascii() != b"{" || is_whole_line()) {
        return read_lines(io::Cursor::new(content).chain(reader), place, pass, importer);
    }
    content.reserve(input.size.min(LARGEST_DOCUMENT) as usize);
    reader.take(LARGEST_DOCUMENT).read_to_end(&mut content)?;
    if content.len() as u64 >= LARGEST_DOCUMENT {
        return Err(io::Error::other("it is a JSON document over 512 MiB; export it as NDJSON"));
    } else if pass == Pass::Patients && !holds_patient(&content) {
        return Ok(Ok(false));
    }
    Ok(importer.documents(&[(content, place.clone())]).map(|()| true))
}

fn read_lines(
    mut reader: impl BufRead,
    place: &Place,
    pass: Pass,
    importer: &mut Importer,
) -> io::Result<Result<bool>> {
    let (mut line, mut run, mut run_bytes, mut is_done) = (Vec::new(), Vec::new(), 0, true);
    for number in 1.. {
        line.clear();
        let length = (&mut reader).take(LARGEST_LINE).read_until(b'\n', &mut line);
        if line.len() as u64 == LARGEST_LINE {
            reader.skip_until(b'\n')?;
        }
        if length.is_ok() && !line.trim_ascii().is_empty() {
            if holds_patient(&line) == (pass == Pass::Patients) {
                run.push((line.clone(), place.at_line(number)));
                run_bytes += line.len();
            } else {
                is_done &= pass == Pass::Rest;
            }
        }
        if run_bytes >= RUN_BYTES || !matches!(length, Ok(1..)) {
            if let Err(error) = importer.documents(&std::mem::take(&mut run)) {
                return Ok(Err(error));
            }
            run_bytes = 0;
        }
        if length? == 0 {
            break;
        }
    }
    Ok(Ok(is_done))
}
