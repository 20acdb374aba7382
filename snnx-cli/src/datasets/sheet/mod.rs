//! The columns of a CSV, TSV or Parquet file.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use polars::prelude::{DataType, ParquetReader, SerReader};

/// What spreadsheets and data frames add of their own accord, and emergent's first column.
const INDEX_HEADS: [&str; 5] = ["", "index", "unnamed: 0", "__index_level_0__", "_h:"];
const WORD_HEADS: [&str; 4] = ["name", "sample", "label", "speaker"];
/// The heads are within so many lines.
const MAX_TITLE: usize = 10;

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
    /// The first cell that is no number, with its row.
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
        let whole = |word: usize| self.distinct[word].parse::<i128>().ok();
        let compare = |&a: &usize, &b: &usize| match &numbers {
            // Long identifiers may differ beyond the digits of a float.
            Some(numbers) => numbers[a]
                .total_cmp(&numbers[b])
                .then(whole(a).zip(whole(b)).map_or(std::cmp::Ordering::Equal, |(a, b)| a.cmp(&b))),
            None => self.distinct[a].cmp(&self.distinct[b]),
        };
        let (mut order, mut ranks) = (Vec::from_iter(0..self.distinct.len()), vec![0; self.distinct.len()]);
        order.sort_by(compare);
        for (rank, same) in order.chunk_by(|a, b| compare(a, b).is_eq()).enumerate() {
            same.iter().for_each(|&word| ranks[word] = rank);
        }
        ranks
    }
}

/// The line of the heads, as its start and its delimiter: the first that is as wide as the rows.
fn find_heads(text: &str) -> (usize, u8) {
    let lines = text.split(['\n', '\r']);
    let measure = |line: &str| {
        // Commas come last, since emergent's heads hold them and so may numbers between semicolons.
        let delimiter = ['\t', ';'].into_iter().find(|&delimiter| line.contains(delimiter)).unwrap_or(',');
        let unquoted =
            line.split('"').enumerate().map(|(part, own)| if part % 2 == 1 { "_" } else { own }).collect::<String>();
        let filled = Vec::from_iter(unquoted.split(delimiter).map(|cell| !cell.trim().is_empty()));
        let width = filled.iter().rposition(|&is_filled| is_filled).map_or(0, |last| last + 1);
        (line.as_ptr().addr() - text.as_ptr().addr(), delimiter as u8, width)
    };
    let lines = Vec::from_iter(lines.map(measure).filter(|line| line.2 > 0).take(MAX_TITLE));
    let Some(&(_, delimiter, widest)) = lines[lines.len() / 2..].iter().max_by_key(|line| line.2) else { return (0, b',') };
    // Heads that are too few are still the heads, if a line of numbers follows them.
    let is_data = |start: usize| text[start..].split(['\n', '\r']).next().is_some_and(|line| line.split(delimiter as char).any(|cell| cell.trim().parse::<f64>().is_ok()));
    let first = lines.iter().position(|line| line.1 == delimiter && line.2 >= widest).unwrap_or(0);
    let earlier = first.checked_sub(1).filter(|&earlier| lines[earlier].2 > 1 && is_data(lines[first].0));
    (lines[earlier.unwrap_or(first)].0, delimiter)
}

impl Sheet {
    fn add(&mut self, head: &str) -> Result<Use> {
        let head = head.trim().to_lowercase();
        let head = if head == "$name" { "name".into() } else { head };
        ensure!(!self.has(&head), "two columns are named `{head}`");
        Ok(if WORD_HEADS.contains(&&head[..]) {
            self.words.push((head, Words::default()));
            Use::Words(self.words.len() - 1)
        } else if INDEX_HEADS.contains(&&head[..]) || head.starts_with('$') {
            Use::Nothing
        } else {
            self.numbers.push(Numbers { head, cells: Vec::new(), fault: None });
            Use::Numbers(self.numbers.len() - 1)
        })
    }

    pub fn of_text(text: &str) -> Result<Self> {
        let (start, delimiter) = find_heads(text);
        let mut reader =
            csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(&text.as_bytes()[start..]);
        let (mut sheet, mut record, skipped) =
            (Self::default(), csv::StringRecord::new(), text[..start].matches('\n').count());
        let uses: Vec<_> = reader.headers()?.iter().map(|head| sheet.add(head)).collect::<Result<_>>()?;
        while reader.read_record(&mut record)? {
            let (line, mut cells) =
                (record.position().map_or(0, csv::Position::line) as usize + skipped, record.iter().map(str::trim));
            if record.iter().all(|cell| cell.trim().is_empty()) {
                continue;
            }
            for (own, cell) in uses.iter().map(|own| (own, cells.next().unwrap_or_default())) {
                match *own {
                    Use::Numbers(column) => {
                        let (column, comma) = (&mut sheet.numbers[column], || {
                            cell.replace(',', ".").parse().ok().filter(|_| delimiter != b',')
                        });
                        let number = cell.parse().ok().or_else(comma);
                        if number.is_none() && !cell.is_empty() {
                            column.fault.get_or_insert_with(|| (sheet.rows, cell.into()));
                        }
                        column.cells.push(number.unwrap_or(f64::NAN));
                    }
                    Use::Words(column) => sheet.words[column].1.push(cell),
                    Use::Nothing => {}
                }
            }
            ensure!(
                cells.all(str::is_empty),
                "line {line} has {} cells, but the heads name {} columns",
                record.len(),
                uses.len()
            );
            sheet.lines.push(line as u32);
            sheet.rows += 1;
        }
        Ok(sheet)
    }

    pub fn of_parquet(bytes: &[u8]) -> Result<Self> {
        let frame = ParquetReader::new(std::io::Cursor::new(bytes)).finish()?;
        let mut sheet = Self { rows: frame.height(), ..Self::default() };
        for column in frame.columns() {
            let is_numeric = column.dtype().is_primitive_numeric() || column.dtype().is_bool();
            match sheet.add(column.name())? {
                Use::Numbers(own) if is_numeric => {
                    for part in column.cast(&DataType::Float64)?.f64()?.downcast_iter() {
                        sheet.numbers[own].cells.extend(part.iter().map(|cell| cell.copied().unwrap_or(f64::NAN)));
                    }
                }
                Use::Numbers(own) => {
                    sheet.numbers[own].fault = Some((0, format!("a value of the type {}", column.dtype())))
                }
                Use::Words(own) => {
                    let words = &mut sheet.words[own].1;
                    for part in column.cast(&DataType::String)?.str()?.downcast_iter() {
                        part.iter().for_each(|cell| words.push(cell.unwrap_or_default().trim()));
                    }
                }
                Use::Nothing => {}
            }
        }
        Ok(sheet)
    }

    pub fn has(&self, head: &str) -> bool {
        self.words(head).is_some() || self.numbers.iter().any(|column| column.head == head)
    }

    pub fn words(&self, head: &str) -> Option<&Words> {
        self.words.iter().find(|(own, _)| own == head).map(|(_, words)| words)
    }

    /// Refuses a column with a cell that is neither a number nor empty.
    pub fn cells<'a>(&self, column: &'a Numbers) -> Result<&'a [f64]> {
        if let Some((row, cell)) = &column.fault {
            let (place, head) = (self.place(*row), &column.head);
            bail!(
                "{place}: `{cell}` in the column `{head}` is no number (a column whose head starts with `$` is ignored)"
            );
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
        if let Some(empty) = words.distinct.iter().position(String::is_empty) {
            bail!("{}: the {head} is missing", place(empty));
        }
        let Some(values) = words.as_numbers() else {
            ensure!(
                words.distinct.len() <= limit,
                "it has {} different words as a {head}, and at most {limit} are allowed",
                words.distinct.len()
            );
            let mut names = words.distinct.clone();
            names.sort();
            return Ok(Some(Numbered { words, numbers: words.ranks(), names }));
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
