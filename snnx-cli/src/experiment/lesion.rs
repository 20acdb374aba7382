//! The `[lesion]` table: damage to the trained network, as an evaluation. It changes no run.

use super::bound::{SHARE, read_integer};
use super::section::Section;
use super::tree::Node;
use crate::refusal::{Checked, Place};

pub struct Lesion {
    /// What is removed, `weights` or `units`, with the chance of each.
    pub levels: Vec<(&'static str, f64)>,
    pub masks: usize,
    /// Where weights and units are removed, unless everywhere.
    pub projections: Option<Vec<(String, Place)>>,
    pub populations: Option<Vec<(String, Place)>>,
    pub naming: Option<Naming>,
}

/// Sorts the answers of a population in which each unit is a name.
pub struct Naming {
    pub cue: String,
    pub answer: String,
    /// The first and last name of each domain.
    pub domains: Vec<[usize; 2]>,
    /// A general name, and the first and last of those that it covers.
    pub superordinates: Vec<[usize; 3]>,
    pub place: Place,
}

impl Lesion {
    pub(super) fn read(table: &Section) -> Checked<Self> {
        table.allow(&["weights", "units", "masks", "projections", "populations", "naming"])?;
        let mut levels = Vec::new();
        for kind in ["weights", "units"] {
            let items = table.list(kind)?.unwrap_or_default().iter();
            levels.extend(
                items
                    .map(|item| Ok((kind, SHARE.read(item, "the share that is removed")?)))
                    .collect::<Checked<Vec<_>>>()?,
            );
        }
        if levels.is_empty() {
            return Err(table
                .place
                .refuse("this removes nothing")
                .help("list the shares of `weights` or of `units`, such as `[0, 0.1, 0.2]`"));
        }
        let names = |key| {
            Ok(table
                .texts(key)?
                .map(|names| names.into_iter().map(|(name, place)| (name.into(), place.clone())).collect()))
        };
        let naming = table.optional_table("naming")?.map(|table| {
            table.allow(&["cue", "answer", "domains", "superordinates"])?;
            let [cue, answer] = ["cue", "answer"].map(|key| table.label(key)?.ok_or_else(|| table.missing(key)));
            let (domains, superordinates) = (read_rows(&table, "domains")?, read_rows(&table, "superordinates")?);
            Ok(Naming { cue: cue?, answer: answer?, domains, superordinates, place: table.place.clone() })
        });
        let masks = table.integer_or("masks", 1..=10_000, 20)? as usize;
        Ok(Self {
            levels,
            masks,
            projections: names("projections")?,
            populations: names("populations")?,
            naming: naming.transpose()?,
        })
    }
}

fn read_rows<const N: usize>(table: &Section, key: &str) -> Checked<Vec<[usize; N]>> {
    let row = |row: &Node| {
        let units = row
            .list()
            .unwrap_or_default()
            .iter()
            .map(|unit| Ok(read_integer(unit, "a unit", 0..=u32::MAX.into())? as usize));
        units
            .collect::<Checked<Vec<_>>>()?
            .try_into()
            .map_err(|_| row.place.refuse(format!("each entry of {} is a list of {N} units", table.name(key))))
    };
    table.list(key)?.unwrap_or_default().iter().map(row).collect()
}
