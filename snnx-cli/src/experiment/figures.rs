//! The `[figure.NAME]` tables: the user's own plots of the results. They change no run.

use serde::{Deserialize, Serialize};

use super::bound::Bound;
use super::section::Section;
use crate::refusal::{Checked, Place};
use crate::results::Measure;

const MAX_FIGURES: usize = 50;
const MAX_PANELS: usize = 6;
/// As `x`, it makes curves of the metrics.
pub const EPOCH: &str = "epoch";

#[derive(Clone, Serialize, Deserialize)]
pub struct FigureSpec {
    pub name: String,
    pub caption: Option<String>,
    pub x: String,
    /// A panel for each.
    pub y: Vec<String>,
    /// `None` is all that differs between runs but `x` and the seed.
    pub series: Option<String>,
    pub labels: [Option<String>; 2],
    pub is_log: [bool; 2],
    pub references: Vec<Reference>,
}

/// A published point of the first panel, in the units of the summary.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reference {
    pub label: String,
    pub at: [f64; 2],
    pub error: f64,
}

type Mention = (String, Place);

/// Also gives each name in them that is no column of the summary, and so must be a setting, with its place.
pub fn read_figures(top: &Section) -> Checked<(Vec<FigureSpec>, Vec<Mention>)> {
    let (tables, columns) = (top.table("figure")?.named_tables()?, Measure::names());
    if let Some((_, table)) = tables.get(MAX_FIGURES) {
        return Err(table.place.refuse(format!("a file may have at most {MAX_FIGURES} figures")));
    }
    let (mut figures, mut settings) = (Vec::new(), Vec::new());
    for (name, table) in tables {
        table.allow(&["x", "y", "series", "log_x", "log_y", "x_label", "y_label", "caption", "reference"])?;
        let (x, series) = (table.label("x")?.ok_or_else(|| table.missing("x"))?, table.label("series")?);
        let y = match table.get("y").filter(|node| node.list().is_some()) {
            Some(_) => table.texts("y")?.into_iter().flatten().map(|(name, _)| name.to_owned()).collect(),
            None => vec![table.label("y")?.ok_or_else(|| table.missing("y"))?],
        };
        let is_curve = |name: &&String| Measure(name.to_string()).split().is_some_and(|(split, _)| split != "test");
        let allowed = Vec::from_iter(columns.iter().filter(|name| x != EPOCH || is_curve(name)).map(String::as_str));
        if let Some(unknown) = y.iter().find(|name| !allowed.contains(&name.as_str())) {
            return Err(table
                .place_of("y")
                .refuse(format!("`{unknown}` is nothing to plot against `{x}`"))
                .suggest(unknown, &allowed));
        } else if !(1..=MAX_PANELS).contains(&y.len()) {
            return Err(table.place_of("y").refuse(format!("a figure has from 1 to {MAX_PANELS} panels")));
        }
        let keys =
            [("x", Some(&x).filter(|x| *x != EPOCH)), ("series", series.as_ref().filter(|own| *own != "variant"))];
        let unknown = keys.into_iter().filter_map(|(key, name)| {
            Some((name.filter(|name| !columns.contains(name))?.clone(), table.place_of(key).clone()))
        });
        settings.extend(unknown);
        figures.push(FigureSpec {
            references: read_references(&table, Measure(y[0].clone()).is_share())?,
            caption: table.label("caption")?,
            labels: [table.label("x_label")?, table.label("y_label")?],
            is_log: [table.flag("log_x", false)?, table.flag("log_y", false)?],
            name,
            x,
            y,
            series,
        });
    }
    Ok((figures, settings))
}

fn read_references(table: &Section, is_share: bool) -> Checked<Vec<Reference>> {
    let any = Bound::Between(-1e100, 1e100);
    let read = |node: &super::tree::Node| {
        let own = table.item("reference", node);
        if node.entries().is_none() {
            return Err(node.place.refuse("a reference is `{ x = 512, y = 0.93, error = 0.01, label = \"...\" }`"));
        }

        own.allow(&["x", "y", "error", "label"])?;
        let (x, y, error) = (
            own.required_number("x", any)?,
            own.required_number("y", any)?,
            own.number_or("error", Bound::NotNegative, 0.0)?,
        );
        if is_share && !((0.0..=1.0).contains(&y) && error < 0.5) {
            return Err(node
                .place
                .refuse("an accuracy or an error rate is a fraction here, as in the tables")
                .help("write 93.2% as `0.932`"));
        }
        Ok(Reference { label: own.label("label")?.unwrap_or("published".into()), at: [x, y], error })
    };
    table.list("reference")?.unwrap_or_default().iter().map(read).collect()
}
