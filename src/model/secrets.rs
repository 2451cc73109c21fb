//! What is plainly a secret: files, variables, and the credentials in a URL.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

/// Stands for a secret's value.
pub const MASK: &str = "***";
/// How much of a file's start tells a private key.
pub const TELLING_BYTES: u64 = 4096;

const FILE_NAMES: [&str; 13] = [
    ".env",
    ".netrc",
    "_netrc",
    ".pypirc",
    ".git-credentials",
    ".pgpass",
    ".s3cfg",
    "kaggle.json",
    "credentials",
    "credentials.json",
    "credentials.csv",
    "secrets.toml",
    "secrets.yaml",
];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const SAMPLE_WORDS: [&str; 5] = ["example", "sample", "template", "dist", "pub"];
const VARIABLE_WORDS: [&str; 7] = [
    "KEY",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "CREDENTIALS",
];

/// `start` is how the file begins.
pub fn is_secret_file(path: &str, start: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    // As a key file begins, or a service account's JSON has it. Code that mentions one does neither.
    let has_key = start.lines().any(|line| {
        let line = line.trim_start().trim_start_matches("\"private_key\": \"");
        line.starts_with("-----BEGIN ") && line.contains("PRIVATE KEY")
    });
    if has_key {
        return true;
    }
    if name
        .split(['.', '-', '_'])
        .any(|part| SAMPLE_WORDS.contains(&part))
    {
        return false;
    }
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        Some("env" | "p12" | "pfx" | "ppk") => true,
        Some("pem") => !start.contains("-----BEGIN "),
        _ => {
            FILE_NAMES.contains(&name.as_str())
                || name.starts_with(".env.")
                || SSH_KEYS.iter().any(|key| name.starts_with(key))
        }
    }
}

pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    name.split('_').any(|word| VARIABLE_WORDS.contains(&word))
        || without_credentials(value) != value
}

pub fn mask_secrets(variables: &mut BTreeMap<String, String>) {
    for (name, value) in variables {
        if is_secret_variable(name, value) {
            *value = MASK.to_owned();
        }
    }
}

/// Earlier formats stored such values.
pub fn masked<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let mut variables = BTreeMap::deserialize(from)?;
    mask_secrets(&mut variables);
    Ok(variables)
}

/// Takes the password out of each URL in `text`. Over HTTP the user's name goes too, since it may be a token.
pub fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let is_http = clean.ends_with("http") || clean.ends_with("https");
        clean += "://";
        let ends_host = |letter: char| letter == '/' || letter.is_whitespace();
        let authority = piece.split(ends_host).next().unwrap_or("");
        let Some((login, _)) = authority.rsplit_once('@') else {
            clean += piece;
            continue;
        };
        if !is_http {
            clean += login.split(':').next().unwrap_or("");
            clean += "@";
        }
        clean += &piece[login.len() + 1..];
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_a_secret_by_its_name_or_its_start() {
        let key = "-----BEGIN OPENSSH PRIVATE KEY-----\n";
        for (path, start, expected) in [
            ("conf/.env", "", true),
            (".env.local", "", true),
            ("prod.env", "", true),
            (".env.example", "", false),
            ("id_ed25519_work", "", true),
            ("id_ed25519.pub", "", false),
            ("key.pem", "", true),
            ("ca.pem", "-----BEGIN CERTIFICATE-----\n", false),
            ("deploy", key, true),
            (
                "sa.json",
                "{\n  \"private_key\": \"-----BEGIN PRIVATE KEY-----\\n",
                true,
            ),
            ("scan.py", "KEY = '-----BEGIN PRIVATE KEY-----'", false),
            (".aws/credentials", "", true),
            ("env.py", "", false),
        ] {
            assert_eq!(is_secret_file(path, start), expected, "{path}");
        }
    }

    #[test]
    fn a_url_loses_only_its_credentials() {
        for (text, expected) in [
            ("https://TOKEN@forge/a@b.git", "https://forge/a@b.git"),
            (
                "unable to access 'http://me:p@ss@forge:80/a/'",
                "unable to access 'http://forge:80/a/'",
            ),
            (
                "ssh://git:pass@forge/a ssh://git@forge/b",
                "ssh://git@forge/a ssh://git@forge/b",
            ),
            ("git@forge:a.git", "git@forge:a.git"),
            (
                "see https://forge or ask me@forge",
                "see https://forge or ask me@forge",
            ),
        ] {
            assert_eq!(without_credentials(text), expected);
        }
    }
}
