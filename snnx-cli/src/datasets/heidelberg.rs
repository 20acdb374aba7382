//! HDF5 in the layout of the Heidelberg sets: `spikes/times` (seconds) and `spikes/units` with a row
//! of any length for each sample, `labels`, and optionally `extra/speaker` and the classes' names in `extra/keys`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::f16;
use rust_hdf5::{ByteOrder, DatatypeMessage, H5Dataset, H5File};
use snnx_core::data::{Sample, Spikes, Times};

use super::{Limits, Split};

pub fn read(path: &Path, limits: Limits) -> Result<Split> {
    // Without a lock, since many network file systems have none and the file is only read.
    let file = H5File::options().no_locking().open(path).context("this is no HDF5 file, or it is cut short")?;
    let is_labelled = open(&file, "labels").is_ok();
    let labels = is_labelled.then(|| read_column(&file, "labels")).transpose()?;
    let numbered = open(&file, "extra/speaker").ok().and_then(|(_, datatype)| Number::of(&datatype));
    let speakers = numbered.map(|_| read_column(&file, "extra/speaker")).transpose()?;
    let times = read_rows(&file, "spikes/times", read_times)?;
    let channels = read_rows(&file, "spikes/units", |number, row| read_channels(number, row, limits.channels))?;

    let labels = labels.unwrap_or_else(|| vec![0.0; times.len()]);
    ensure!(!labels.is_empty(), "it holds no samples");
    let lengths = [("spikes/times", times.len()), ("spikes/units", channels.len())];
    for (name, length) in lengths.into_iter().chain(speakers.as_ref().map(|speakers| ("extra/speaker", speakers.len())))
    {
        ensure!(length == labels.len(), "`{name}` has {length} rows, but `labels` has {}", labels.len());
    }
    let sample = |index: usize, times: Times, channels: Arc<[u16]>| {
        ensure!(times.count() == channels.len(), "it has {} times but {} units", times.count(), channels.len());
        let label = whole(labels[index], limits.classes, "label", "`dataset.classes`")?;
        let speaker =
            speakers.as_ref().map(|speakers| whole(speakers[index], u32::MAX as usize, "speaker", "the limit"));
        Ok(Sample {
            times,
            channels,
            speaker: speaker.transpose()?.map(|speaker| speaker as u32),
            ..Sample::new(label, [])
        })
    };
    let rows = times.into_iter().zip(channels).enumerate();
    let samples = rows
        .map(|(index, (times, channels))| sample(index, times, channels).with_context(|| format!("sample {index}")));
    let samples: Vec<_> = samples.collect::<Result<_>>()?;
    let names_all = |names: &Vec<String>| {
        samples.iter().all(|sample| sample.label < names.len())
            && HashSet::<&String>::from_iter(names).len() == names.len()
    };
    Ok(Split {
        class_names: read_keys(&file).filter(names_all).unwrap_or_default(),
        samples,
        is_labelled,
        ..Split::default()
    })
}

fn read_keys(file: &H5File) -> Option<Vec<String>> {
    let (dataset, datatype) = open(file, "extra/keys").ok()?;
    let DatatypeMessage::FixedString { .. } = datatype else { return dataset.read_vlen_strings().ok() };
    let name = |bytes| String::from_utf8_lossy(bytes).trim_end_matches(['\0', ' ']).into();
    Some(dataset.read_raw_bytes().ok()?.chunks(dataset.element_size().max(1)).map(name).collect())
}

/// Times are kept in double precision.
pub fn write(path: &Path, samples: &[Sample], class_names: &[String], is_labelled: bool) -> Result<()> {
    let (file, mut spikes) = (H5File::options().no_locking().create(path)?, Spikes::default());
    let seconds = |sample: &Sample| {
        spikes.clear();
        sample.append_to(&mut spikes);
        Vec::from_iter(spikes.times.iter().map(|time| time / 1000.0))
    };
    let (times, group, extra) =
        (Vec::from_iter(samples.iter().map(seconds)), file.create_group("spikes")?, file.create_group("extra")?);
    group.write_vlen_numeric("times", &Vec::from_iter(times.iter().map(Vec::as_slice)))?;
    group.write_vlen_numeric("units", &Vec::from_iter(samples.iter().map(|sample| &sample.channels[..])))?;
    let labels = is_labelled.then(|| Vec::from_iter(samples.iter().map(|sample| sample.label as u32)));
    let speakers = samples.iter().map(|sample| sample.speaker).collect();
    for (group, name, numbers) in [(&file.root_group(), "labels", labels), (&extra, "speaker", speakers)] {
        if let Some(numbers) = numbers {
            group.new_dataset::<u32>().shape([numbers.len() as u64]).create(name)?.write_raw(&numbers)?;
        }
    }
    if !class_names.is_empty() {
        extra.write_vlen_strings("keys", &Vec::from_iter(class_names.iter().map(String::as_str)))?;
    }
    Ok(file.close()?)
}

fn whole(value: f64, limit: usize, what: &str, limit_name: &str) -> Result<usize> {
    ensure!(value >= 0.0 && value.fract() == 0.0, "{what} {value} is no whole number from 0 up");
    ensure!(value < limit as f64, "{what} {value} is not below {limit_name}, {limit}");
    Ok(value as usize)
}

fn open(file: &H5File, name: &str) -> Result<(H5Dataset, DatatypeMessage)> {
    let dataset =
        file.dataset(name).with_context(|| format!("cannot open `{name}`, which the Heidelberg layout needs"))?;
    let datatype = dataset.datatype()?;
    Ok((dataset, datatype))
}

fn read_column(file: &H5File, name: &str) -> Result<Vec<f64>> {
    let (dataset, datatype) = open(file, name)?;
    let number = Number::of(&datatype).ok_or_else(|| anyhow!("`{name}` does not hold numbers"))?;
    Ok(number.decode(&dataset.read_raw_bytes().with_context(|| format!("cannot read `{name}`"))?).collect())
}

fn read_rows<T>(file: &H5File, name: &str, convert: impl Fn(Number, &[u8]) -> Result<T>) -> Result<Vec<T>> {
    let (dataset, datatype) = open(file, name)?;
    let number = if let DatatypeMessage::VarLenSequence { base } = &datatype { Number::of(base) } else { None };
    let number =
        number.ok_or_else(|| anyhow!("`{name}` must hold a variable-length row of numbers for each sample"))?;
    let rows = dataset.read_vlen_bytes().with_context(|| format!("cannot read `{name}`; the file may be cut short"))?;
    rows.into_iter()
        .enumerate()
        .map(|(index, row)| convert(number, &row).with_context(|| format!("`{name}`, sample {index}")))
        .collect()
}

fn read_times(number: Number, row: &[u8]) -> Result<Times> {
    let times = if number.is_native(Sort::Float, 2) {
        let times: Vec<f16> = row.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes)).collect();
        // Every bit pattern below that of infinity is a finite time that is not negative.
        if times.iter().map(|time| time.to_bits()).max() < Some(f16::INFINITY.to_bits()) {
            return Ok(Times::HalfSeconds(times.into()));
        }
        Times::HalfSeconds(times.into())
    } else if number.sort == Sort::Float && number.size <= 4 {
        Times::SingleSeconds(number.decode(row).map(|time| time as f32).collect())
    } else {
        Times::Milliseconds(number.decode(row).map(|time| time * 1000.0).collect())
    };
    if let Some(time) = number.decode(row).find(|time| !(time.is_finite() && *time >= 0.0)) {
        bail!("the time {time} is negative or not finite");
    }
    Ok(times)
}

fn read_channels(number: Number, row: &[u8], limit: usize) -> Result<Arc<[u16]>> {
    if number.is_native(Sort::Unsigned, 2) {
        let channels: Arc<[u16]> = row.as_chunks().0.iter().map(|&bytes| u16::from_le_bytes(bytes)).collect();
        if channels.iter().copied().max().is_none_or(|top| usize::from(top) < limit) {
            return Ok(channels);
        }
    }
    number.decode(row).map(|unit| Ok(whole(unit, limit, "unit", "`dataset.channels`")? as u16)).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Float,
    Signed,
    Unsigned,
}

/// How a number is stored. The library hands over variable-length rows only as raw bytes.
#[derive(Clone, Copy)]
struct Number {
    sort: Sort,
    size: usize,
    big_endian: bool,
}

impl Number {
    fn of(datatype: &DatatypeMessage) -> Option<Self> {
        let (sort, size, order) = match *datatype {
            DatatypeMessage::FloatingPoint { size, mantissa_size, ref byte_order, .. }
                if matches!((size, mantissa_size), (2, 10) | (4, 23) | (8, 52)) =>
            {
                (Sort::Float, size, byte_order)
            }
            DatatypeMessage::FixedPoint { size: size @ 1..=8, signed, bit_offset: 0, ref byte_order, .. } => {
                (if signed { Sort::Signed } else { Sort::Unsigned }, size, byte_order)
            }
            _ => return None,
        };
        Some(Self { sort, size: size as usize, big_endian: matches!(order, ByteOrder::BigEndian) })
    }

    fn is_native(self, sort: Sort, size: usize) -> bool {
        self.sort == sort && self.size == size && !self.big_endian
    }

    fn decode(self, bytes: &[u8]) -> impl Iterator<Item = f64> {
        bytes.chunks_exact(self.size).map(move |bytes| {
            let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
            let bits = if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
            let unused = 64 - 8 * self.size;
            match (self.sort, self.size) {
                (Sort::Float, 2) => f16::from_bits(bits as u16).into(),
                (Sort::Float, 4) => f32::from_bits(bits as u32).into(),
                (Sort::Float, _) => f64::from_bits(bits),
                (Sort::Signed, _) => ((bits << unused) as i64 >> unused) as f64,
                (Sort::Unsigned, _) => bits as f64,
            }
        })
    }
}
