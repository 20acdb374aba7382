//! `portrait.json`: what the figures show of one trained network, so that they need neither its data nor its plugins.

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Portrait {
    pub format_version: u32,
    /// That of the predictions, which all samples here come from.
    pub split: String,
    pub classes: Vec<String>,
    /// A label, a prediction unless it was a tie, and how often they met.
    pub confusion: Vec<(usize, Option<usize>, usize)>,
    /// The prediction in each cell of the Yin-Yang map.
    pub plane: Vec<Option<usize>>,
    pub tensors: Vec<Change>,
    pub duration: f64,
    pub trials: Vec<Trial>,
    /// By population that fires: each neuron's spikes in a trial, on average over `rated` samples.
    pub rates: Vec<Named<Vec<f32>>>,
    pub rated: usize,
    /// By output, in the first trial.
    pub traces: Vec<Traces>,
    pub course: Option<Course>,
    pub questions: Vec<Question>,
}

pub type Named<T> = (String, T);

/// Some entries of a learned tensor.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub unit: String,
    /// Where they are, if they are few.
    pub places: Vec<String>,
    pub before: Vec<f32>,
    pub after: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub label: usize,
    pub rasters: Vec<Named<Raster>>,
    /// By output, at equal steps through the trial.
    pub voltages: Vec<Vec<f32>>,
    /// By output, the `[time, voltage]` that it should have.
    #[serde(default)]
    pub targets: Vec<Vec<[f32; 2]>>,
}

#[derive(Serialize, Deserialize)]
pub struct Raster {
    pub size: usize,
    /// Only every so many neurons are in it.
    pub stride: usize,
    pub spikes: Vec<(f32, u32)>,
}

#[derive(Serialize, Deserialize)]
pub struct Traces {
    /// Each a curve of `[time, value]`.
    pub forward: Vec<Named<Vec<[f32; 2]>>>,
    pub backward: Vec<Named<Vec<[f32; 2]>>>,
    pub arrivals: Vec<f32>,
}

/// A rate network through one pattern.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Course {
    pub pattern: String,
    pub dt: f64,
    pub settles: bool,
    /// By population, some units' activations from tick 0.
    pub populations: Vec<Named<Vec<Vec<f32>>>>,
    /// For two units with a moving target: their place among the populations, and that target's points.
    pub path: Option<(usize, Vec<[f32; 2]>)>,
    /// Under BPTT, by population, the length of its errors from tick 1.
    pub errors: Vec<Named<Vec<f32>>>,
}

/// The distribution of answers to one input.
#[derive(Serialize, Deserialize)]
pub struct Question {
    pub name: String,
    pub has_clamps: bool,
    /// Of continuous targets.
    pub bin: Option<f64>,
    pub answers: Vec<Answer>,
    /// Some of those that were drawn. A deterministic network has none.
    pub draws: Vec<Vec<f32>>,
    pub mean: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub values: Vec<f32>,
    pub desired: f64,
    pub obtained: Option<f64>,
    /// Its share of all draws.
    pub drawn: f64,
}
