//! What is plainly a secret: files, variables, and the credentials in a URL.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

/// Stands for a secret's value.
pub const MASK: &str = "***";
/// How much of a file's start tells a private key.
pub const TELLING_BYTES: u64 = 4096;

const FILE_NAMES: [&str; 8] = [
    ".netrc",
    "_netrc",
    ".pypirc",
    ".git-credentials",
    ".pgpass",
    ".s3cfg",
    "kaggle.json",
    "credentials",
];
const DATA_STEMS: [&str; 3] = ["secrets", "credentials", "client_secret"];
const DATA_EXTENSIONS: [&str; 5] = ["json", "toml", "yaml", "yml", "csv"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const SAMPLE_WORDS: [&str; 3] = ["example", "sample", "template"];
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
    let name = name.trim_end_matches('~');
    if has_private_key(name, start) {
        return true;
    }
    if name
        .split(['.', '-', '_'])
        .any(|part| SAMPLE_WORDS.contains(&part))
    {
        return false;
    }
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let starts_with_any = |words: &[&str]| {
        words
            .iter()
            .any(|word| stem.trim_start_matches('.').starts_with(word))
    };
    match extension {
        "dist" | "pub" => false,
        "env" | "p12" | "pfx" | "ppk" => true,
        "pem" => !start.contains("-----BEGIN "),
        "" if starts_with_any(&SSH_KEYS) => true,
        _ if DATA_EXTENSIONS.contains(&extension) && starts_with_any(&DATA_STEMS) => true,
        _ => {
            FILE_NAMES.contains(&name)
                || name.split(['-', '_']).next() == Some(".env")
                || name.starts_with(".env.")
        }
    }
}

/// As a key's own file or a service account's JSON has it, and not as code mentions one.
fn has_private_key(name: &str, start: &str) -> bool {
    let is_key = |line: &str| line.starts_with("-----BEGIN ") && line.contains("PRIVATE KEY");
    start.lines().any(|line| is_key(line.trim_start()))
        || name.ends_with(".json") && start.split('"').any(is_key)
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
            (".env~", "", true),
            (".env-prod", "", true),
            (".env.dist", "", false),
            ("train_dist.env", "", true),
            ("secrets.yml", "", true),
            ("client_secret_12.json", "", true),
            ("secrets.py", "", false),
            ("id_rsa_utils.py", "", false),
            (
                "sa.json",
                r#"{"a":1,"private_key":"-----BEGIN PRIVATE KEY-----"#,
                true,
            ),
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
