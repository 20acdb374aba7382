//! CSV and TSV, as spreadsheets and data frames save them.

use anyhow::{Result, ensure};

use super::{MISSING, Numbers, Sheet, Use};

/// The heads are within so many lines.
const MAX_TITLE: usize = 10;

/// The cells of a line up to its last filled one, with quoted ones as `_`.
fn cells_of(line: &str, delimiter: char) -> Vec<String> {
    let unquoted = String::from_iter(line.split('"').enumerate().map(|(part, own)| [own, "_"][part % 2]));
    let mut cells = Vec::from_iter(unquoted.split(delimiter).map(|cell| cell.trim().to_owned()));
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

/// The start of the heads, which are the first line as wide as the rows, and their delimiter.
fn find_heads(text: &str) -> (usize, char) {
    let is_filled = |line: &&str| line.contains(|own: char| !own.is_whitespace() && !",;".contains(own));
    let lines = Vec::from_iter(text.split(['\n', '\r']).filter(is_filled).take(MAX_TITLE));
    // Titles, notes and decimal commas may hold any of them, but only the delimiter runs through heads and rows.
    let longest_run = |&delimiter: &char| {
        let lacks = |line: &&str| !line.split('"').step_by(2).any(|unquoted| unquoted.contains(delimiter));
        lines.split(lacks).map(<[_]>::len).max()
    };
    let delimiter =
        [',', ';', '\t'].into_iter().max_by_key(longest_run).filter(|own| text.contains(*own)).unwrap_or(',');
    let rows = Vec::from_iter(lines.iter().map(|line| cells_of(line, delimiter)));
    let Some(widest) = rows[rows.len() / 2..].iter().map(Vec::len).max() else { return (0, delimiter) };
    let first = rows.iter().position(|row| row.len() >= widest).unwrap_or(0);
    // Heads that are too few are still the heads, if a line of numbers follows them.
    let is_data = rows[first].iter().any(|cell| cell.parse::<f64>().is_ok());
    let earlier = first.checked_sub(1).filter(|&earlier| rows[earlier].len() > 1 && is_data);
    (lines[earlier.unwrap_or(first)].as_ptr().addr() - text.as_ptr().addr(), delimiter)
}

/// What a column has shown of its decimal mark.
#[derive(Clone, Default)]
struct Marks {
    has_point: bool,
    /// The first cell with a comma, and its row.
    comma: Option<(usize, String)>,
    /// Whether some comma cannot be one that groups thousands.
    has_decimal_comma: bool,
}

impl Numbers {
    /// `marks` is for a file whose numbers may have decimal commas.
    fn push(&mut self, cell: &str, marks: Option<&mut Marks>) {
        let (mut number, row) = (cell.parse().ok(), self.cells.len());
        if let Some(marks) = marks {
            marks.has_point |= number.is_some() && cell.contains('.');
            if let Some((whole, part)) = cell.split_once(',') {
                let whole = whole.trim_start_matches('-');
                number = cell.replace(',', ".").parse().ok();
                marks.comma.get_or_insert_with(|| (row, cell.into()));
                marks.has_decimal_comma |=
                    number.is_some() && (part.len() != 3 || whole.len() > 3 || whole.starts_with('0'));
            }
        }
        if number.is_none() && !MISSING.contains(&cell) {
            self.fault.get_or_insert_with(|| (row, format!("`{cell}` is no number")));
        }
        self.cells.push(number.unwrap_or(f64::NAN));
    }
}

impl Sheet {
    pub fn of_text(text: &str) -> Result<Self> {
        let (start, delimiter) = find_heads(text);
        let mut reader =
            csv::ReaderBuilder::new().delimiter(delimiter as u8).flexible(true).from_reader(&text.as_bytes()[start..]);
        let (mut sheet, mut record, skipped) =
            (Self::default(), csv::StringRecord::new(), text[..start].matches('\n').count());
        let uses: Vec<_> = reader.headers()?.iter().map(|head| sheet.add(head)).collect::<Result<_>>()?;
        let mut marks = vec![Marks::default(); if delimiter == ',' { 0 } else { sheet.numbers.len() }];
        while reader.read_record(&mut record)? {
            let (line, mut cells) =
                (record.position().map_or(0, csv::Position::line) as usize + skipped, record.iter().map(str::trim));
            if record.iter().all(|cell| cell.trim().is_empty()) {
                continue;
            }
            for (own, cell) in uses.iter().map(|own| (own, cells.next().unwrap_or_default())) {
                match *own {
                    Use::Numbers(column) => sheet.numbers[column].push(cell, marks.get_mut(column)),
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
        let are_decimal = delimiter == ';' || marks.iter().any(|own| own.has_decimal_comma);
        for (column, marks) in sheet.numbers.iter_mut().zip(marks).filter(|(_, own)| own.has_point || !are_decimal) {
            let cause =
                |cell| format!("the comma of `{cell}` may mark decimals or thousands; use decimal points alone");
            column.fault = column.fault.take().or(marks.comma.map(|(row, cell)| (row, cause(cell))));
        }
        Ok(sheet)
    }
}
