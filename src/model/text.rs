//! Small pieces of wording for messages.

/// The start of some input, short and free of control characters, for use in a message.
pub fn excerpt(input: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 240;
    let input = input.as_ref();
    let start = String::from_utf8_lossy(&input[..input.len().min(LONGEST)]);
    let words: Vec<_> = start
        .split(|c: char| c.is_control() || c == ' ')
        .filter(|word| !word.is_empty())
        .collect();
    words.join(" ") + if input.len() > LONGEST { "…" } else { "" }
}

/// `1 line`, `2,500 lines`.
pub fn count_of(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// `2,500`
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
