//! Tables with a pattern in each row: CSV, TSV, Parquet, and emergent's TSV.

use anyhow::{Context, Result, bail, ensure};
use polars::prelude::{DataType, ParquetReader, SerReader};
use snnx_core::data::{Event, Pattern, Role, Sample};

use super::{Limits, Split};

/// What spreadsheets and data frames add of their own accord, and emergent's first column.
const INDEX_HEADS: [&str; 6] = ["", "index", "unnamed: 0", "__index_level_0__", "sample", "_h:"];
const OWN_COLUMNS: [&str; 3] = ["label", "probability", "speaker"];

#[derive(Default)]
pub struct Table {
    /// The columns of numbers, with their heads in lower case.
    columns: Vec<(String, Vec<f64>)>,
    names: Vec<String>,
    /// For each row, what to call it in a message.
    places: Vec<String>,
}

/// A column's place in its pool, and its numbers.
type Placed<'a> = (Vec<u64>, &'a Vec<f64>);

#[derive(PartialEq)]
enum Use {
    Names,
    Numbers,
    Nothing,
}

fn use_of(head: &str) -> (String, Use) {
    let head = head.trim().to_lowercase();
    let own = match &head[..] {
        "name" | "$name" => Use::Names,
        other if INDEX_HEADS.contains(&other) || other.starts_with('$') => Use::Nothing,
        _ => Use::Numbers,
    };
    (head, own)
}

pub fn read_text(text: &str) -> Result<Table> {
    let head = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    // Commas come last, since emergent's heads hold them and so may numbers between semicolons.
    let delimiter = [b'\t', b';'].into_iter().find(|&delimiter| head.contains(char::from(delimiter))).unwrap_or(b',');
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).trim(csv::Trim::All).from_reader(text.as_bytes());
    let heads: Vec<_> = reader.headers()?.iter().map(use_of).collect();
    let columns =
        heads.iter().filter(|(_, own)| *own == Use::Numbers).map(|(head, _)| (head.clone(), Vec::new())).collect();
    let mut table = Table { columns, ..Table::default() };
    for record in reader.records() {
        let record = record?;
        let place = format!("line {}", record.position().map_or(0, csv::Position::line));
        if record.iter().all(str::is_empty) {
            continue;
        }
        let cells = record.len() - record.iter().skip(heads.len()).filter(|cell| cell.is_empty()).count();
        ensure!(cells <= heads.len(), "{place} has {cells} cells, but the first line names {} columns", heads.len());
        let cells = |wanted| {
            heads
                .iter()
                .enumerate()
                .filter(move |(_, head)| head.1 == wanted)
                .map(|(k, _)| record.get(k).unwrap_or_default())
        };
        for ((head, numbers), cell) in table.columns.iter_mut().zip(cells(Use::Numbers)) {
            let number = if delimiter == b',' { cell.parse() } else { cell.replace(',', ".").parse() };
            numbers
                .push(number.ok().with_context(|| format!("{place}: `{cell}` in the column `{head}` is no number (a column whose head starts with `$` is ignored)"))?);
        }
        table.names.extend(cells(Use::Names).take(1).map(String::from));
        table.places.push(place);
    }
    Ok(table)
}

/// Each cell of a text table with its row's name and its column's head.
pub fn read_named_rows(path: &std::path::Path) -> Result<Vec<(String, String, f64)>> {
    let Table { columns, names, .. } = read_text(&std::fs::read_to_string(path)?)?;
    ensure!(!names.is_empty() && !columns.is_empty(), "it has no rows with a name and numbers");
    let cells = |(head, numbers): (String, Vec<f64>)| {
        names.iter().zip(numbers).map(move |(name, cell)| (name.clone(), head.clone(), cell))
    };
    Ok(columns.into_iter().flat_map(cells).collect())
}

pub fn read_parquet(bytes: &[u8]) -> Result<Table> {
    let frame = ParquetReader::new(std::io::Cursor::new(bytes)).finish()?;
    let mut table =
        Table { places: (1..=frame.height()).map(|row| format!("row {row}")).collect(), ..Table::default() };
    for column in frame.columns() {
        match use_of(column.name()) {
            (_, Use::Names) => {
                table.names =
                    column.cast(&DataType::String)?.str()?.iter().map(|name| name.unwrap_or_default().into()).collect()
            }
            (head, Use::Numbers) => {
                let kind = column.dtype();
                ensure!(kind.is_primitive_numeric() || kind.is_bool(), "the column `{head}` holds {kind}, not numbers");
                table.columns.push((
                    head,
                    column.cast(&DataType::Float64)?.f64()?.iter().map(|cell| cell.unwrap_or(f64::NAN)).collect(),
                ));
            }
            (_, Use::Nothing) => {}
        }
    }
    Ok(table)
}

/// A head's pool and its place there: `input.3`, `input_3`, `input3`, or emergent's `%input[2:0,3]<2:1,4>`.
fn split_head(head: &str) -> (&str, Vec<u64>) {
    let head = head.trim_start_matches(['%', '#', '|']).split('<').next().unwrap_or_default();
    let pool =
        head.split('[').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || "._ ".contains(c));
    (pool, head[pool.len()..].split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect())
}

/// With a `label`, all other numbers are the input. Otherwise the pools are clamped, but for the `targets`.
pub fn patterns(mut table: Table, order: &[String], targets: Option<&[String]>, limits: Limits) -> Result<Split> {
    table.columns.sort_by_cached_key(|(head, _)| order.iter().position(|known| known == head));
    let heads: Vec<_> =
        table.columns.iter().map(|(head, _)| head.clone()).filter(|head| !OWN_COLUMNS.contains(&&head[..])).collect();
    if !order.is_empty() && heads != order {
        let odd = heads.iter().find(|head| !order.contains(head)).or(order.iter().find(|head| !heads.contains(head)));
        bail!("its columns are not those of the training table: see `{}`", odd.unwrap_or(&heads[0]));
    }
    let own = OWN_COLUMNS.map(|name| table.columns.iter().find(|(head, _)| head == name).map(|(_, numbers)| numbers));
    let [labels, probabilities, speakers] = own;
    let mut pools: Vec<(&str, Vec<_>)> = Vec::new();
    for (index, (head, numbers)) in table.columns.iter().enumerate() {
        ensure!(table.columns[..index].iter().all(|(other, _)| other != head), "two columns are named `{head}`");
        ensure!(
            head.parse::<f64>().is_err() || labels.is_some(),
            "its first line must name the columns, such as `input.0`"
        );
        if let Some(row) = numbers.iter().position(|number| !(-1e9..=1e9).contains(number)) {
            bail!("{}: the column `{head}` is empty, or holds no number within ±1e9", table.places[row]);
        }
        let (pool, place) = split_head(head);
        match pools.iter_mut().find(|(name, _)| *name == pool) {
            _ if OWN_COLUMNS.contains(&&head[..]) => {}
            Some((_, columns)) => columns.push((place, numbers)),
            None => pools.push((pool, vec![(place, numbers)])),
        }
    }
    pools.iter_mut().for_each(|(_, columns)| columns.sort_by(|a, b| a.0.cmp(&b.0)));
    let has = |name: &str| pools.iter().any(|(pool, _)| *pool == name);
    ensure!(!(has("time") && has("channel")), "it is a table of spikes, and snnx reads spikes only from HDF5");
    let last = pools
        .last()
        .map(|(pool, _)| if has("output") { "output" } else { pool })
        .context("it has no column of values")?;
    let targets =
        targets.map_or(vec![last.to_owned()], |targets| targets.iter().map(|name| name.to_lowercase()).collect());
    if labels.is_some() {
        pools = vec![("input", pools.into_iter().flat_map(|(_, columns)| columns).collect())];
    } else if let Some(absent) = targets.iter().find(|name| !has(name)) {
        bail!("it has no columns for the target `{absent}`");
    }

    let mut split = Split { heads, is_labelled: labels.is_some(), ..Split::default() };
    pools
        .iter()
        .try_for_each(|(name, columns)| split.pool(name, columns.len()).map(drop))
        .map_err(anyhow::Error::msg)?;
    for (row, place) in table.places.iter().enumerate() {
        let whole = |column: Option<&Vec<f64>>, name: &str, limit: usize| {
            let number = column.map(|numbers| numbers[row]);
            let fits = number.is_none_or(|number| number.fract() == 0.0 && (0.0..limit as f64).contains(&number));
            fits.then(|| number.map(|number| number as usize))
                .with_context(|| format!("{place}: a {name} is a whole number from 0 to {}", limit - 1))
        };
        let event = |(pool, (name, columns)): (usize, &(&str, Vec<Placed>))| {
            let role = if labels.is_none() && targets.iter().any(|target| target == name) {
                Role::Target
            } else {
                Role::Clamp
            };
            Event::steady(pool, role, columns.iter().map(|(_, numbers)| numbers[row]).collect())
        };
        let probability = probabilities.map_or(1.0, |numbers| numbers[row]);
        ensure!((0.0..=1.0).contains(&probability), "{place}: a probability is a number from 0 to 1");
        let (name, events) = (table.names.get(row).cloned().unwrap_or_default(), pools.iter().enumerate().map(event));
        let pattern = Pattern { probability, ..Pattern::new(name, events.collect()) };
        let speaker = whole(speakers, "speaker", u32::MAX as usize)?.map(|speaker| speaker as u32);
        split
            .samples
            .push(Sample { speaker, ..pattern.labelled(whole(labels, "label", limits.classes)?.unwrap_or(0)) });
    }
    Ok(split)
}
