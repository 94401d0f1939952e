//! Units whose prefix changes from cell to cell, as in Grafana's `980 W` and `1.49 kW`.

/// Each with its base and exponent.
const PREFIXES: [(&str, u16, i32); 16] = [
    ("", 10, 0),
    ("n", 10, -9),
    ("µ", 10, -6),
    ("μ", 10, -6),
    ("u", 10, -6),
    ("m", 10, -3),
    ("c", 10, -2),
    ("h", 10, 2),
    ("k", 10, 3),
    ("M", 10, 6),
    ("G", 10, 9),
    ("T", 10, 12),
    ("Ki", 2, 10),
    ("Mi", 2, 20),
    ("Gi", 2, 30),
    ("Ti", 2, 40),
];

/// What follows a large number that has no unit, each with its exponent.
const MAGNITUDES: [(&str, i32); 4] = [("K", 3), ("Mil", 6), ("Bil", 9), ("Tri", 12)];

/// The prefixes by which two units differ, if that is all that they differ by.
fn prefixes(one: &str, other: &str) -> Option<[(u16, i32); 2]> {
    if other.is_empty() {
        let (_, exponent) = MAGNITUDES.iter().find(|entry| entry.0 == one)?;
        return Some([(10, *exponent), (10, 0)]);
    }
    PREFIXES.iter().find_map(|(prefix, base, exponent)| {
        // A prefix before a square or a cube counts more than once.
        let is_linear = |unit: &&str| {
            !unit.is_empty()
                && !unit
                    .split('/')
                    .next()
                    .unwrap_or_default()
                    .contains(['²', '³', '^'])
        };
        let unit = one.strip_prefix(prefix).filter(is_linear)?;
        let (_, other_base, other_exponent) = PREFIXES
            .iter()
            .find(|entry| other.strip_suffix(unit) == Some(entry.0))?;
        Some([(*base, *exponent), (*other_base, *other_exponent)])
    })
}

/// `None` unless the two units differ at most by their prefixes.
pub fn convert(number: f64, from: &str, to: &str) -> Option<f64> {
    if from == to {
        return Some(number);
    }
    let [own, wanted] = prefixes(from, to)?;
    let exponent = |base| {
        [own, (wanted.0, -wanted.1)]
            .iter()
            .filter(|prefix| prefix.0 == base)
            .map(|prefix| prefix.1)
            .sum::<i32>()
    };
    // Moving the point in the text gives exactly 1490 for 1.49 k, which multiplying need not.
    let shifted: f64 = fast_float2::parse(format!("{number}e{}", exponent(10))).ok()?;
    Some(shifted * 2_f64.powi(exponent(2)))
}

/// The unit of a column with these numbers and units: the first, or the same without its prefix.
pub fn of_column<'a>(cells: &[(f64, &'a str)]) -> &'a str {
    let Some((number, first)) = cells.iter().find(|(_, unit)| !unit.is_empty()) else {
        return "";
    };
    // `1.2 K` is 1,200 beside a bare 980, and `295 K` is in kelvins beside a bare 297.
    let is_base = |(other, unit): &&(f64, &str)| {
        let is_credible = !unit.is_empty() || other.abs() > 10.0 * number.abs();
        unit.len() < first.len() && is_credible && prefixes(first, unit).is_some()
    };
    cells.iter().find(is_base).map_or(first, |(_, unit)| unit)
}
