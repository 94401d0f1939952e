//! Comparing short byte strings without a call.

/// As `==`. Names and times are short and compared for every reading, where a call to `memcmp` would cost most.
#[inline(always)]
pub fn same_bytes(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    match one.len() {
        length if length != other.len() => false,
        0..2 => one.first() == other.first(),
        2..4 => same_ends::<2>(one, other),
        4..8 => same_ends::<4>(one, other),
        8..=16 => same_ends::<8>(one, other),
        17..=24 => {
            same_ends::<8>(one, other) && one[8..].first_chunk::<8>() == other[8..].first_chunk()
        }
        _ => one == other,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_difference_in_any_byte_or_in_length_is_seen() {
        for length in 0..40 {
            let text = vec![b'a'; length];
            assert!(
                super::same_bytes(&text, &text)
                    && !super::same_bytes(&text, &vec![b'a'; length + 1])
            );
            for changed in 0..length {
                let other: Vec<_> = (0..length)
                    .map(|at| if at == changed { b'b' } else { b'a' })
                    .collect();
                assert!(
                    !super::same_bytes(&text, &other),
                    "byte {changed} of {length}"
                );
            }
        }
    }
}
