//! How much of an accuracy, or of a difference between two, may be chance.

/// Wilson's 95% interval, which holds for few rows and near 100% too.
pub fn interval(right: usize, rows: usize) -> [f64; 2] {
    const Z: f64 = 1.959_964;
    let (right, rows) = (right as f64, rows as f64);
    let half = Z * (right * (rows - right) / rows + Z * Z / 4.0).sqrt();
    [-half, half].map(|half| ((right + Z * Z / 2.0 + half) / (rows + Z * Z)).clamp(0.0, 1.0))
}

/// McNemar's exact test: how often two equal runs would split the rows that only one has right as unevenly as this.
pub fn chance_of_split(one: usize, other: usize) -> f64 {
    let all = (one + other) as f64;
    // In logarithms, since two to the power of thousands is no float.
    let (mut term, mut tail) = (-all * 2_f64.ln(), 0.0);
    for taken in 0..=one.min(other) {
        tail += term.exp();
        term += ((all - taken as f64) / (taken + 1) as f64).ln();
    }
    (2.0 * tail).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_agree_with_the_textbook() {
        let rounded = |figure: f64| (figure * 1e4).round() / 1e4;
        assert_eq!(interval(81, 263).map(rounded), [0.2553, 0.3662]);
        assert_eq!(interval(20, 20).map(rounded), [0.8389, 1.0]);
        assert_eq!(
            [(0, 0), (0, 7), (2, 10), (5000, 5000)].map(|(a, b)| rounded(chance_of_split(a, b))),
            [1.0, 0.0156, 0.0386, 1.0]
        );
    }
}
