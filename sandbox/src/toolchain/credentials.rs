//! Tells settings that may hold a credential from those that don't. A false alarm only closes a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;
const TELLTALES: &[&str] = &[
    "token",
    "password",
    "passwd",
    "passphrase",
    "secret",
    "_auth",
    "authorization",
    "_key",
    "privatekey",
    "private key",
];

pub(super) fn in_text(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let has_login =
        |url: &str| url.split(['/', '\n']).next().is_some_and(|authority| authority.contains('@'));
    TELLTALES.iter().any(|word| text.contains(word)) || text.split("://").skip(1).any(has_login)
}

/// True also for a file that is too large to judge or can't be read.
pub(super) fn in_file(path: &Path) -> bool {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_string(&mut text));
    if read.is_err() || text.len() as u64 == MAX_BYTES {
        return true;
    }
    if path.extension().is_some_and(|extension| extension == "xml") {
        // Maven's stock settings explain passwords in their comments.
        let mut parts = text.split("<!--");
        return parts.next().is_some_and(in_text)
            || parts.any(|part| in_text(part.split_once("-->").map_or(part, |(_, after)| after)));
    }
    in_text(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_plain_settings() {
        for text in [
            "[registry]\ntoken = 'x'",
            "//host/:_authToken=x",
            "_auth=eA==",
            "url = https://me:x@host/simple",
        ] {
            assert!(in_text(text), "{text}");
        }
        for text in
            ["registry=https://host/@scope/", "[source.crates-io]\nreplace-with = 'mirror'", "prefix=/usr"]
        {
            assert!(!in_text(text), "{text}");
        }
    }

    #[test]
    fn only_live_xml_counts() {
        let folder = tempfile::tempdir().unwrap();
        let holds = |text: &str| {
            std::fs::write(folder.path().join("settings.xml"), text).unwrap();
            in_file(&folder.path().join("settings.xml"))
        };
        assert!(!holds("<settings><!-- <password>x</password> --></settings>"));
        assert!(holds("<settings><!-- note --><password>x</password></settings>"));
    }
}
