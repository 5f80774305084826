//! Tells what a generator made from what a person wrote.
//!
//! Entropy alone cannot: `getDefaultBucketPolicy` has as much of it as a key of its length. So
//! spelling counts too.

/// For each letter, those that often follow it in English and in code.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklorstuy", "abdeilorsuy", "abcdefgilmnpqrstvwxy", "aefilorstuy",
    "aeghilnorsu", "aeimortu", "abcdefglmnoprstvxz", "aeosuw", "aeinsu", "adefilostuy", "abeilmopsu",
    "acdefgiklnopstuvy", "abcdfgijklmnoprstuvwx", "adehiloprstuy", "lu", "acdefgiklmnoprstuvy", "acehiklopqstuwy",
    "acehiloprstuwy", "abcdefgilmnprst", "aeio", "aehinors", "aceipt", "elmnopst", "aeio",
];

/// In bits for each character. Sixteen random hex digits have about 3.2.
const LEAST_ENTROPY: f64 = 2.3;

/// Whether the text has a stretch of at least this length that looks generated.
pub fn is_random(text: &str, shortest: usize) -> bool {
    let mut stretches = text.split(|c: char| !c.is_ascii_graphic() || ".:,()[]{}<>\"'".contains(c));
    stretches.any(|stretch| {
        stretch.len() >= shortest
            && stretch.contains(|c: char| c.is_ascii_alphabetic())
            && entropy(stretch) >= LEAST_ENTROPY
            && !is_made_of_words(stretch)
            && !is_snake_case(stretch)
    })
}

/// Whether words make up at least half of the letters and digits.
pub fn is_made_of_words(text: &str) -> bool {
    let mut all = 0;
    let mut in_words = 0;
    for part in parts(text) {
        all += part.len();
        if is_word(part) {
            in_words += part.len();
        }
    }
    in_words * 2 >= all
}

/// Splits at punctuation, at digits and where the case changes: `myAPIKey_2` gives `my`, `API`,
/// `Key` and `2`.
pub fn parts(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for run in text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty()) {
        let bytes = run.as_bytes();
        let mut start = 0;
        for at in 1..bytes.len() {
            let lower_follows = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            let begins_word = bytes[at].is_ascii_uppercase()
                && (bytes[at - 1].is_ascii_lowercase() || lower_follows);
            if begins_word || bytes[at].is_ascii_digit() != bytes[at - 1].is_ascii_digit() {
                parts.push(&run[start..at]);
                start = at;
            }
        }
        parts.push(&run[start..]);
    }
    parts
}

/// `aes_gcm_ctx` has no word in it, but a generator does not put an underscore after every few
/// letters.
fn is_snake_case(text: &str) -> bool {
    let has_both_cases = text.contains(|c: char| c.is_ascii_lowercase())
        && text.contains(|c: char| c.is_ascii_uppercase());
    !has_both_cases && text.contains('_') && text.split('_').all(|piece| piece.len() <= 10)
}

fn is_word(part: &str) -> bool {
    if part.len() < 3 || part.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let is_odd = |pair: &&[u8]| {
        let followers = FOLLOWERS[usize::from(pair[0].to_ascii_lowercase() - b'a')];
        !followers.as_bytes().contains(&pair[1].to_ascii_lowercase())
    };
    part.as_bytes().windows(2).filter(is_odd).count() <= part.len() / 6
}

/// Shannon's, in bits for each byte.
fn entropy(text: &str) -> f64 {
    let mut counts = [0_u32; 256];
    for byte in text.bytes() {
        counts[usize::from(byte)] += 1;
    }
    let shares = counts
        .iter()
        .filter(|&&count| count > 0)
        .map(|&count| f64::from(count) / text.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}
