//! Notes and reports.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use super::{Entry, EntryKind, Standing, date};
use crate::{
    chart::fhir::{Attachment, Resource},
    domain::{fact::Fact, text::shortened},
    regex,
};

const LONGEST_CONCLUSION: usize = 400;

pub fn read(resource: &Resource, linked: Option<&str>, mut fact: Fact) -> Option<Entry> {
    if fact.status == "cancelled" {
        return None;
    }
    let title = || resource.attachments().find_map(|attachment| attachment.title.clone());
    let label =
        resource.description.clone().or_else(|| resource.kind.label()).or_else(|| resource.code.label()).or_else(title);
    fact.label = label.unwrap_or_else(|| "Untitled document".into());
    fact.date = fact.date.take().or_else(|| date(resource.written.as_ref()));

    fact.text = resource.conclusion.as_ref().map(|conclusion| shortened(conclusion.trim(), LONGEST_CONCLUSION));
    fact.untrusted = fact.text.is_some();

    // A Binary has the same two fields as an attachment.
    let binary: Option<Attachment> = linked.and_then(|json| serde_json::from_str(json).ok());
    let texts: Vec<String> = resource.attachments().chain(&binary).filter_map(text).collect();
    let unreadable = texts.is_empty() && resource.attachments().next().is_some();
    let body = resource
        .conclusion
        .iter()
        .cloned()
        .chain(resource.conclusion_code.iter().filter_map(|finding| finding.label()))
        .chain(texts)
        .collect::<Vec<_>>()
        .join("\n\n");
    if unreadable {
        fact.details.push("attachment not readable as text".into());
    }
    let kind = EntryKind::Document((!unreadable || !body.is_empty()).then(|| body.into()));
    Some(Entry { kind, ..Entry::new(fact, Standing::Current, Vec::new()) })
}

fn text(attachment: &Attachment) -> Option<String> {
    let content_type = attachment.content_type.as_deref().unwrap_or("text/plain").to_lowercase();
    let is_html = content_type.contains("html");
    if !is_html && !content_type.starts_with("text/") || content_type.contains("rtf") {
        return None;
    }
    let encoded: Vec<u8> =
        attachment.data.as_ref()?.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
    let charset = content_type
        .split_once("charset=")
        .and_then(|(_, name)| encoding_rs::Encoding::for_label(name.trim_matches('"').as_bytes()));
    let text = charset.unwrap_or(encoding_rs::UTF_8).decode(&STANDARD_NO_PAD.decode(encoded).ok()?).0.into_owned();
    Some(if is_html { without_tags(&text) } else { text })
}

fn without_tags(html: &str) -> String {
    let visible = regex!(r"(?is)<(?:script|style|head)\b.*?</(?:script|style|head)>").replace_all(html, "");
    let lines = regex!(r"(?i)<(?:br|/p|/div|/li|/tr|/h\d)\b[^>]*>").replace_all(&visible, "\n");
    let words = regex!(r"(?i)</?(?:b|i|u|em|strong|span|font|a|sub|sup)\b[^>]*>").replace_all(&lines, "");
    html_escape::decode_html_entities(&regex!(r"<[A-Za-z/!?][^>]*>").replace_all(&words, " ")).into_owned()
}
