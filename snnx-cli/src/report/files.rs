//! The folder of figures.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use crate::plot::{EXTENSIONS, Figure};
use crate::whole::write_whole;

/// Lists the figures that snnx drew, so that it removes none of the user's files.
const DRAWN: &str = ".drawn";
/// In bytes.
const MAX_NAME: usize = 100;

pub struct Saved {
    /// Of its files.
    pub stem: String,
    pub caption: String,
    pub svg: Vec<u8>,
    /// In points.
    pub size: [f64; 2],
}

/// Letters and digits, joined by hyphens: nothing that a path or a shell gives a meaning.
fn stem_of(name: &str) -> String {
    let words = name.split(|own: char| !own.is_alphanumeric() && own != '_').filter(|word| !word.is_empty());
    let stem = Vec::from_iter(words).join("-");
    if stem.is_empty() {
        "figure".into()
    } else {
        stem[..stem.floor_char_boundary(MAX_NAME)].trim_end_matches('-').into()
    }
}

pub fn save(figures: Vec<Figure>, folder: &Path) -> Result<Vec<Saved>> {
    // Some file systems do not tell cases apart.
    let mut taken = HashSet::new();
    let unique = |figure: &Figure| {
        let (stem, numbers) = (stem_of(&figure.name), (2..).map(|number| format!("-{number}")));
        [String::new()]
            .into_iter()
            .chain(numbers)
            .map(|end| stem.clone() + &end)
            .find(|own| taken.insert(own.to_lowercase()))
            .expect("there is no last number")
    };
    let stems = Vec::from_iter(figures.iter().map(unique));
    let earlier = std::fs::read_to_string(folder.join(DRAWN)).unwrap_or_default();
    for stale in earlier.lines().filter(|stem| *stem == stem_of(stem) && !stems.iter().any(|own| own == stem)) {
        EXTENSIONS.iter().for_each(|extension| _ = std::fs::remove_file(folder.join(format!("{stale}.{extension}"))));
    }
    write_whole(&folder.join(DRAWN), stems.join("\n").as_bytes())?;

    let save = |(figure, stem): (Figure, String)| {
        let drawing = figure.draw()?;
        EXTENSIONS
            .iter()
            .zip(&drawing.files)
            .try_for_each(|(extension, bytes)| write_whole(&folder.join(format!("{stem}.{extension}")), bytes))?;
        let [svg, ..] = drawing.files;
        Ok((Saved { stem, caption: figure.caption, svg, size: drawing.size }, drawing.lacks))
    };
    let (saved, lacks): (_, Vec<_>) = figures.into_par_iter().zip(stems).map(save).collect::<Result<_>>()?;
    if let lacks @ [_, ..] = &Vec::from_iter(BTreeSet::from_iter(lacks.concat()).into_iter().take(20))[..] {
        say!(
            "warning: no font on this machine has `{}`, so the PDF and PNG figures lack them; install one, and use `snnx report`",
            String::from_iter(lacks)
        );
    }
    Ok(saved)
}
