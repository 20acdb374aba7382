//! The columns of a CSV, TSV or Parquet file.

mod parquet;
mod text;

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};

/// What spreadsheets and data frames add of their own accord, and emergent's first column.
const INDEX_HEADS: [&str; 3] = ["", "index", "_h:"];
const INDEX_STARTS: [&str; 4] = ["unnamed: ", "__index_level_", "...", "$"];
const WORD_HEADS: [&str; 4] = ["name", "sample", "label", "speaker"];
/// How R, NumPy and spreadsheets write a missing value.
const MISSING: [&str; 5] = ["", "NA", "NaN", "nan", "#N/A"];

/// Heads are in lower case.
#[derive(Default)]
pub struct Sheet {
    pub numbers: Vec<Numbers>,
    words: Vec<(String, Words)>,
    /// By row, its line in a text file.
    lines: Vec<u32>,
    pub rows: usize,
}

pub struct Numbers {
    pub head: String,
    /// NaN where a cell is empty or no number.
    pub cells: Vec<f64>,
    /// The row of the first cell that is no number, and what is wrong with it.
    fault: Option<(usize, String)>,
}

#[derive(Default)]
pub struct Words {
    pub distinct: Vec<String>,
    /// By row, a place among those.
    pub codes: Vec<u32>,
    places: HashMap<String, u32>,
}

enum Use {
    Numbers(usize),
    Words(usize),
    Nothing,
}

/// A whole number is one name, however many zeros follow its decimal mark.
fn as_name(word: &str) -> &str {
    let whole = word.trim_end_matches('0').strip_suffix(['.', ',']);
    whole.filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(word)
}

impl Words {
    fn push(&mut self, word: &str) {
        let last = self.codes.last().copied().filter(|&last| self.distinct[last as usize] == word);
        let code = last.or_else(|| self.places.get(word).copied()).unwrap_or_else(|| {
            self.places.insert(word.into(), self.distinct.len() as u32);
            self.distinct.push(word.into());
            self.distinct.len() as u32 - 1
        });
        self.codes.push(code);
    }

    pub fn of(&self, row: usize) -> &str {
        &self.distinct[self.codes[row] as usize]
    }

    pub fn name_of(&self, row: usize) -> &str {
        as_name(self.of(row))
    }

    /// Each distinct word as a number, if all are such.
    pub fn as_numbers(&self) -> Option<Vec<f64>> {
        self.distinct
            .iter()
            .map(|word| word.replace(',', ".").parse().ok().filter(|own: &f64| own.is_finite()))
            .collect()
    }

    /// Each distinct word's place in sorted order, which is that of their values if all are numbers.
    pub fn ranks(&self) -> Vec<usize> {
        let numbers = self.as_numbers();
        let compare = |&a: &usize, &b: &usize| {
            let by_value = numbers.as_ref().map_or(Ordering::Equal, |numbers| numbers[a].total_cmp(&numbers[b]));
            // `1.1` and `1.10` are two names, as are long ones that differ beyond the digits of a float.
            by_value.then_with(|| as_name(&self.distinct[a]).cmp(as_name(&self.distinct[b])))
        };
        let (mut order, mut ranks) = (Vec::from_iter(0..self.distinct.len()), vec![0; self.distinct.len()]);
        order.sort_by(compare);
        for (rank, same) in order.chunk_by(|a, b| compare(a, b).is_eq()).enumerate() {
            same.iter().for_each(|&word| ranks[word] = rank);
        }
        ranks
    }
}

impl Sheet {
    fn add(&mut self, head: &str) -> Result<Use> {
        let head = head.trim().to_lowercase();
        let head = if head == "$name" { "name".into() } else { head };
        ensure!(!self.has(&head), "two columns are named `{head}`");
        Ok(if WORD_HEADS.contains(&&head[..]) {
            self.words.push((head, Words::default()));
            Use::Words(self.words.len() - 1)
        } else if INDEX_HEADS.contains(&&head[..]) || INDEX_STARTS.iter().any(|start| head.starts_with(start)) {
            Use::Nothing
        } else {
            self.numbers.push(Numbers { head, cells: Vec::new(), fault: None });
            Use::Numbers(self.numbers.len() - 1)
        })
    }

    pub fn has(&self, head: &str) -> bool {
        self.words(head).is_some() || self.numbers.iter().any(|column| column.head == head)
    }

    pub fn words(&self, head: &str) -> Option<&Words> {
        self.words.iter().find(|(own, _)| own == head).map(|(_, words)| words)
    }

    /// Refuses a column with a cell that is neither a number nor empty.
    pub fn cells<'a>(&self, column: &'a Numbers) -> Result<&'a [f64]> {
        if let Some((row, cause)) = &column.fault {
            let (place, head) = (self.place(*row), &column.head);
            bail!("{place}: in the column `{head}`, {cause} (a column whose head starts with `$` is ignored)");
        }
        Ok(&column.cells)
    }

    /// What to call a row in a message.
    pub fn place(&self, row: usize) -> String {
        self.lines.get(row).map_or_else(|| format!("row {}", row + 1), |line| format!("line {line}"))
    }

    /// For a column of words or whole numbers below `limit`: each distinct one's number, and the words in the order
    /// of those numbers unless it has none.
    pub fn numbered(&self, head: &str, limit: usize) -> Result<Option<Numbered<'_>>> {
        let Some(words) = self.words(head) else { return Ok(None) };
        let place = |code: usize| self.place(words.codes.iter().position(|&own| own as usize == code).unwrap_or(0));
        if let Some(missing) = words.distinct.iter().position(|word| MISSING.contains(&&word[..])) {
            bail!("{}: the {head} is missing (`{}`)", place(missing), words.distinct[missing]);
        }
        let Some(values) = words.as_numbers() else {
            ensure!(
                words.distinct.len() <= limit,
                "it has {} different words as a {head}, and at most {limit} are allowed",
                words.distinct.len()
            );
            let numbers = words.ranks();
            let names = BTreeMap::from_iter(numbers.iter().zip(&words.distinct)).into_values().cloned().collect();
            return Ok(Some(Numbered { words, numbers, names }));
        };
        let whole = |(code, &value): (usize, &f64)| {
            let fits = value.fract() == 0.0 && (0.0..limit as f64).contains(&value);
            fits.then_some(value as usize).with_context(|| {
                format!("{}: a {head} is a word, or a whole number from 0 to {}", place(code), limit - 1)
            })
        };
        Ok(Some(Numbered {
            words,
            numbers: values.iter().enumerate().map(whole).collect::<Result<_>>()?,
            names: Vec::new(),
        }))
    }
}

pub struct Numbered<'a> {
    words: &'a Words,
    numbers: Vec<usize>,
    pub names: Vec<String>,
}

impl Numbered<'_> {
    pub fn of(&self, row: usize) -> usize {
        self.numbers[self.words.codes[row] as usize]
    }
}

/// Each cell of a text table with its row's name and its column's head.
pub fn read_named_rows(path: &std::path::Path) -> Result<Vec<(String, String, f64)>> {
    let sheet = Sheet::of_text(&std::fs::read_to_string(path)?)?;
    let names = sheet
        .words("name")
        .filter(|_| sheet.rows * sheet.numbers.len() > 0)
        .context("it has no rows with a name and numbers")?;
    let mut all = Vec::new();
    for column in &sheet.numbers {
        let cells = sheet.cells(column)?.iter().enumerate().filter(|(_, cell)| !cell.is_nan());
        all.extend(cells.map(|(row, &cell)| (names.of(row).into(), column.head.clone(), cell)));
    }
    Ok(all)
}
