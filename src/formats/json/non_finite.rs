//! `NaN` and `Infinity`, which Python and others write into JSON although it has no such numbers.

/// The first message in `text`, with `null` in place of each number that is not finite, and the
/// length that it had. `None` if it has no such number, or does not end.
pub fn with_nulls(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let mut mended = vec![];
    let mut depth = 0_usize;
    let mut has_changed = false;
    let mut at = 0;
    loop {
        let rest = &text[at..];
        let token = &rest[..token_length(rest)?];
        at += token.len();
        match token {
            b"{" | b"[" => depth += 1,
            b"}" | b"]" => depth = depth.checked_sub(1)?,
            // Another message begins, so this one was cut short.
            b"\n" if text.get(at) == Some(&b'{') => return None,
            _ => {}
        }
        let is_non_finite = fast_float2::parse(token).is_ok_and(|number: f64| !number.is_finite());
        has_changed |= is_non_finite;
        mended.extend_from_slice(if is_non_finite { b"null" } else { token });
        if depth == 0 {
            return has_changed.then_some((mended, at));
        }
        // Giving up early keeps the work linear in text that is nothing but openings.
        if depth > 8 && !has_changed {
            return None;
        }
    }
}

/// The length of the string, word, number or single character at the start of `text`.
fn token_length(text: &[u8]) -> Option<usize> {
    let is_wordy = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    if *text.first()? != b'"' {
        return Some(text.iter().take_while(|byte| is_wordy(byte)).count().max(1));
    }
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}
