//! A folder to run snnx in, and readers for what it writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use ndarray::ArrayD;
use polars::prelude::{DataFrame, DataType, ParquetReader, SerReader};
use serde_json::Value;

/// A recurrent network on the grid, with everything switched on. It is `x.toml` in each sandbox.
pub const EXPERIMENT: &str = r#"title = "small"
[dataset]
kind = "inline"
train = [
  { label = 0, spikes = [[1, 0], [4.2, 1], [9, 0]] },
  { label = 1, spikes = [[2, 1], [3.1, 2], [12, 2]] },
  { label = 0, spikes = [[0, 0], [5.5, 1], [7, 0]] },
  { label = 1, spikes = [[3, 1], [6, 2], [10, 2]] },
  { label = 0, spikes = [[2, 0], [2.5, 0], [8, 1]] },
  { label = 1, spikes = [[1, 2], [5, 2], [11, 1]] },
  { label = 0, spikes = [[3, 0], [4, 1], [6, 0]] },
  { label = 1, spikes = [[0, 1], [7, 2], [9, 2]] },
  { label = 0, spikes = [[1, 0], [3, 0], [38, 1]] },
]
test = [{ label = 0, spikes = [[1.5, 0], [4, 1], [8, 0]] }, { label = 1, spikes = [[2, 1], [4, 2], [11, 2]] }]

[simulation]
duration = 40
dt = 0.5

[population.hidden]
size = 19
neuron = { model = "lif", tau_mem = 10 }
synapse = { model = "exponential", tau = 5 }
activity = { target = 2, strength = 1e-4 }

[population.output]
neuron = { model = "li" }
synapse = { model = "exponential" }

[projection.feed]
from = "input"
to = "hidden"
weight = { mean = 2.5, sd = 1.5 }
delay = { min = 0, max = 6 }
max_delay = 8
learn = ["weight", "delay"]

[projection.loop]
from = "hidden"
to = "hidden"
weight = { mean = 0, sd = 0.1 }
learn = ["weight", "delay"]

[projection.read]
from = "hidden"
to = "output"
weight = { mean = 0, sd = 0.3 }

[loss]
kind = "cross-entropy"
readout = "mean"
gain = 5

[train]
epochs = 3
batch_size = 4

[optimizer.weight]
rate = 0.05
schedule = { kind = "cosine" }
"#;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[derive(Clone)]
pub struct Sandbox(Rc<tempfile::TempDir>);

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The `--out` folder of one run.
pub struct Results {
    pub out: PathBuf,
    _kept: Sandbox,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap().into());
        sandbox.write("x.toml", EXPERIMENT);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_array<T: ndarray_npy::WritableElement>(
        &self,
        name: &str,
        shape: &[usize],
        values: impl IntoIterator<Item = T>,
    ) {
        ndarray_npy::write_npy(self.path(name), &ArrayD::from_shape_vec(shape, values.into_iter().collect()).unwrap())
            .unwrap();
    }

    pub fn read_array(&self, name: &str) -> ArrayD<f64> {
        ndarray_npy::read_npy(self.path(name)).unwrap()
    }

    /// An argument with `=` that is no flag is passed with `--set`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_snnx-under-test"));
        for argument in arguments {
            command.args((argument.contains('=') && !argument.starts_with('-')).then_some("--set")).arg(argument);
        }
        // No test may reach the real servers, or the user's cache.
        command
            .current_dir(self.0.path())
            .env("SNNX_CACHE", self.path("cache"))
            .env("SNNX_DATA_URL", "no address")
            .env("NO_PROXY", "*");
        command
    }

    pub fn snnx(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments))
    }

    pub fn succeed(&self, arguments: &[&str]) -> Finished {
        let finished = self.snnx(arguments);
        assert_eq!(finished.status, 0, "{}", finished.stderr);
        finished
    }

    /// Checks the exit status, and that standard error has each of `parts`.
    #[track_caller]
    pub fn fail(&self, arguments: &[&str], status: i32, parts: &[&str]) {
        let Finished { status: found, stdout, stderr } = self.snnx(arguments);
        assert!(found == status && stdout.is_empty(), "{arguments:?} gave {found}: {stderr}");
        assert!(parts.iter().all(|part| stderr.contains(part)), "{parts:?} are not all in:\n{stderr}");
    }

    pub fn trace(&self, file: &str, more: &[&str]) -> Value {
        serde_json::from_str(&self.succeed(&[&["trace", file, "--json"], more].concat()).stdout).unwrap()
    }

    /// Runs `file` into a folder of its own.
    pub fn run(&self, file: &str, more: &[&str]) -> Results {
        let out = tempfile::tempdir_in(self.0.path()).unwrap().keep();
        self.succeed(&[&["run", file, "--out", out.to_str().unwrap()], more].concat());
        self.results(out.to_str().unwrap())
    }

    pub fn results(&self, out: &str) -> Results {
        Results { out: self.path(out), _kept: self.clone() }
    }

    /// The name that a run would have.
    pub fn name(&self, file: &str, more: &[&str]) -> String {
        let description = self.succeed(&[&["check", file], more].concat()).stdout;
        description.lines().find(|line| line.starts_with("runs")).unwrap().split(['(', ')']).nth(1).unwrap().into()
    }
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Finished { status: output.status.code().unwrap(), stdout, stderr }
}

pub fn read_table(path: PathBuf) -> DataFrame {
    ParquetReader::new(std::fs::File::open(path).unwrap()).finish().unwrap()
}

/// A column's values, with NaN for null.
pub fn column(table: &DataFrame, name: &str) -> Vec<f64> {
    let numbers = table.column(name).unwrap().cast(&DataType::Float64).unwrap();
    numbers.f64().unwrap().iter().map(|number| number.unwrap_or(f64::NAN)).collect()
}

/// A column's values, with nothing for null.
pub fn texts(table: &DataFrame, name: &str) -> Vec<String> {
    table.column(name).unwrap().str().unwrap().iter().map(|text| text.unwrap_or_default().into()).collect()
}

impl Results {
    /// A file in the folder of the only run.
    pub fn run_file(&self, name: &str) -> PathBuf {
        let runs: Vec<_> = std::fs::read_dir(self.out.join("runs")).unwrap().collect();
        assert_eq!(runs.len(), 1);
        runs[0].as_ref().unwrap().path().join(name)
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.run_file(name)).unwrap()
    }

    pub fn summary(&self, name: &str) -> f64 {
        column(&read_table(self.out.join("summary.parquet")), name)[0]
    }

    pub fn metric(&self, split: &str, name: &str) -> Vec<f64> {
        let table = read_table(self.out.join("metrics.parquet"));
        let rows = table.column("split").unwrap().str().unwrap().iter().zip(column(&table, name));
        rows.filter(|row| row.0 == Some(split)).map(|row| row.1).collect()
    }

    /// The tensors of `best` or `last`, flattened.
    pub fn tensors(&self, checkpoint: &str) -> BTreeMap<String, Vec<f64>> {
        let bytes = self.bytes(&format!("{checkpoint}.safetensors"));
        let values = |data: &[u8]| data.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
        let stored = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        stored.iter().map(|(name, view)| (name.into(), values(view.data()))).collect()
    }
}

/// All numbers in nested lists.
pub fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        other => other.as_f64().into_iter().collect(),
    }
}

/// The length of the difference over the length of `expected`.
pub fn distance(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let squares: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (squares / expected.iter().map(|b| b * b).sum::<f64>().max(f64::MIN_POSITIVE)).sqrt()
}
