//! The widths of texts, so that none is clipped or overlaps another.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef};

/// Sizes in points: of ticks and legends, and of labels and titles.
pub const SMALL: f64 = 7.0;
pub const NORMAL: f64 = 8.0;

static FONT: LazyLock<FontRef> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the font is built in"));

pub fn is_built_in(letter: char) -> bool {
    letter.is_ascii() || FONT.glyph_id(letter).0 != 0
}

/// A letter from another font is taken to be square.
pub fn width(text: &str, size: f64) -> f64 {
    let em = FONT.units_per_em().unwrap_or(2048.0);
    let advance = |letter| if is_built_in(letter) { FONT.h_advance_unscaled(FONT.glyph_id(letter)) / em } else { 1.0 };
    size * f64::from(text.chars().map(advance).sum::<f32>())
}

/// `text` as XML can hold it, with its middle left out if it is wider than `room`.
pub fn fit(text: &str, size: f64, room: f64) -> String {
    let letters = Vec::from_iter(
        text.chars().map(|own| if own.is_control() || matches!(own, '\u{fffe}' | '\u{ffff}') { ' ' } else { own }),
    );
    let keeping = |kept: usize| match kept == letters.len() {
        true => String::from_iter(&letters),
        false => String::from_iter(
            letters[..kept.div_ceil(2)].iter().chain(&['…']).chain(&letters[letters.len() - kept / 2..]),
        ),
    };
    (0..=letters.len().min(300)).rev().map(keeping).find(|own| width(own, size) <= room).unwrap_or_default()
}

/// Long names lose the start and the end that they all share, so that what is left of them in a tight place differs.
pub fn tell_apart(names: Vec<String>) -> impl Iterator<Item = String> {
    const LONG: usize = 16;
    let is_between = |letter: char| !letter.is_alphanumeric();
    let mut words = Vec::from_iter(names.iter().map(|name| Vec::from_iter(name.split_inclusive(is_between))));
    let mut marks = ["", ""];
    for (end, mark) in marks.iter_mut().enumerate() {
        let place = |own: &[&str]| end * (own.len() - 1);
        while names.len() > 1
            && names.iter().any(|name| name.chars().count() > LONG)
            && words.iter().all(|own| own.len() > 1 && own[place(own)] == words[0][place(&words[0])])
        {
            words.iter_mut().for_each(|own| _ = own.remove(place(own)));
            *mark = "…";
        }
    }
    Vec::from_iter(words.iter().map(|own| [marks[0], &own.concat(), marks[1]].concat())).into_iter()
}

#[test]
fn long_names_keep_what_differs() {
    let told = |names: [&str; 2]| Vec::from_iter(tell_apart(names.map(String::from).into()));
    assert_eq!(told(["a long way to the left hand", "a long way to the right hand"]), ["…left …", "…right …"]);
    assert_eq!(told(["to left", "to right"]), ["to left", "to right"]);
}
