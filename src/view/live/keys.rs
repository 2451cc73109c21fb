//! From the bytes that a terminal sends to keys.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Char(char),
    Enter,
    Escape,
    Backspace,
    Up,
    Down,
    PageUp,
    PageDown,
    Home,
    End,
}

const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";

/// A paste presses no key, and may come in several reads.
#[derive(Default)]
pub struct KeyReader {
    /// What has come of a paste that has not ended.
    paste: Option<String>,
}

impl KeyReader {
    pub fn keys_in(&mut self, bytes: &[u8]) -> Vec<Key> {
        let mut text = self.paste.take().unwrap_or_default() + &String::from_utf8_lossy(bytes);
        while let Some(start) = text.find(PASTE_START) {
            match text[start..].find(PASTE_END) {
                Some(length) => text.replace_range(start..start + length + PASTE_END.len(), ""),
                None => self.paste = Some(text.split_off(start)),
            }
        }
        parse(&text)
    }
}

/// A sequence that ct has no use for is dropped whole, so that its letters press nothing.
fn parse(text: &str) -> Vec<Key> {
    let mut characters = text.chars().peekable();
    let mut keys = Vec::new();
    while let Some(character) = characters.next() {
        match character {
            '\x1b'
                if characters
                    .next_if(|next| matches!(next, '[' | 'O'))
                    .is_some() =>
            {
                keys.extend(sequence(&mut characters))
            }
            '\x1b' => keys.push(Key::Escape),
            '\r' | '\n' => keys.push(Key::Enter),
            '\x7f' | '\x08' => keys.push(Key::Backspace),
            other => keys.push(Key::Char(other)),
        }
    }
    keys
}

fn sequence(characters: &mut impl Iterator<Item = char>) -> Option<Key> {
    let mut code = String::new();
    for character in characters {
        code.push(character);
        if ('@'..='~').contains(&character) {
            break;
        }
    }
    Some(match code.as_str() {
        "A" => Key::Up,
        "B" => Key::Down,
        "5~" => Key::PageUp,
        "6~" => Key::PageDown,
        "H" | "1~" => Key::Home,
        "F" | "4~" => Key::End,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paste_presses_no_key_however_it_is_cut() {
        let mut reader = KeyReader::default();
        let reads = ["j\x1b[200~xy", "xy\x1b[20", "1~k"];
        let keys = reads.map(|read| reader.keys_in(read.as_bytes())).concat();
        assert_eq!(keys, [Key::Char('j'), Key::Char('k')]);
    }
}
