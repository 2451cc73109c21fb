//! Breaks messages between words.

use super::text::width;

/// Lines after a break start with `indent`. A command in backticks is never broken, so that it can be pasted.
pub fn wrap(line: &str, columns: usize, indent: &str) -> String {
    let mut wrapped = String::new();
    let mut used = 0;
    for word in words(line) {
        let has_room = used + width(word.trim_end()) <= columns;
        if !has_room && used > indent.len() {
            wrapped.truncate(wrapped.trim_end().len());
            wrapped.push('\n');
            wrapped += indent;
            used = indent.len();
        }
        wrapped += word;
        used += width(word);
    }
    wrapped
}

/// Each with the space after it.
fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut is_in_command = false;
    for (position, character) in line.char_indices() {
        if character == '`' {
            is_in_command = !is_in_command && line[position + 1..].contains('`');
        } else if character == ' ' && !is_in_command {
            words.push(&line[start..=position]);
            start = position + 1;
        }
    }
    words.push(&line[start..]);
    words
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn lines_break_between_words_and_never_inside_a_command() {
        for (line, expected) in [
            ("short", "short"),
            ("one two three four", "one two\n  three\n  four"),
            ("run `ct st -a hpc1` now", "run\n  `ct st -a hpc1`\n  now"),
            ("averyverylongword x", "averyverylongword\n  x"),
            ("a `b c d e f g", "a `b c d e\n  f g"),
        ] {
            assert_eq!(wrap(line, 10, "  "), expected);
        }
    }
}
