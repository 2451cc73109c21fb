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

/// A sequence that ct has no use for is dropped whole, so that its letters press nothing.
pub fn parse(bytes: &[u8]) -> Vec<Key> {
    let text = String::from_utf8_lossy(bytes);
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
