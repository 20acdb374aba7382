//! The tables of a rate network.

use snnx_core::rate::{Activation, Averaging, Form, Loss, LossKind, Method, Units};

use super::Family;
use super::bound::{Bound, SHARE};
use super::inline::read_window;
use super::network::{MAX_WEIGHT, TensorSource, read_learn, refuse_input};
use super::optimizers::{Optimizers, Trained};
use super::populations::{MAX_NEURONS, ModelTables};
use super::projections::Sparsity;
use super::section::Section;
use super::stochastic::{self, StochasticSpec};
use super::values::Values;
use crate::refusal::{Checked, Place};

/// The deterministic ones come first. The others have those for their means without noise.
pub const UNIT_MODELS: [(&str, Activation); 4] = [
    ("logistic", Activation::Logistic),
    ("tanh", Activation::Tanh),
    ("binary", Activation::Logistic),
    ("diffusion", Activation::Tanh),
];
pub const DETERMINISTIC_MODELS: usize = 2;
pub const RATE_RULES: [(&str, &[&str]); 5] = [
    ("bptt", &[]),
    ("almeida-pineda", &["settled"]),
    ("generec", &["settled", "nudge", "form"]),
    ("chl", &["settled", "nudge"]),
    ("recirculation", &["regression"]),
];
const FOREIGN: &str = "spiking networks";

/// The name of the model that units have.
pub fn unit_model(units: Units) -> String {
    match units.kind {
        None => format!("{:?}", units.activation).to_lowercase(),
        Some(kind) => if kind.is_continuous() { "diffusion" } else { "binary" }.into(),
    }
}

pub struct RateSpec {
    pub populations: Vec<UnitsSpec>,
    pub projections: Vec<WeightsSpec>,
    pub method: Method,
    pub rule_place: Place,
    pub settled: f64,
    pub loss: Loss,
    pub loss_place: Place,
    /// Its plan sets the method and the kind of loss.
    pub stochastic: Option<StochasticSpec>,
}

pub struct UnitsSpec {
    pub name: String,
    /// `None` where the dataset gives it.
    pub size: Option<usize>,
    pub place: Place,
    /// Its tensors are not yet numbered.
    pub units: Units,
    /// Its biases and, unless it is stochastic, its time constants.
    pub tensors: Vec<TensorSource>,
}

pub struct WeightsSpec {
    pub name: String,
    /// Places among the populations, where `input` comes last.
    pub ends: [usize; 2],
    pub symmetric: bool,
    pub place: Place,
    pub weights: TensorSource,
    pub sparsity: Option<Sparsity>,
}

impl RateSpec {
    pub(super) fn read(top: &Section, family: Family, rule: &str, dt: f64) -> Checked<Self> {
        let is_stochastic = family == Family::Stochastic;
        let (tables, optimizers) = (top.required_table("population")?.named_tables()?, Optimizers::read(top)?);
        let names: Vec<_> = tables.iter().map(|(name, _)| &name[..]).chain(["input"]).zip(0..).collect();
        let populations = tables
            .iter()
            .map(|(name, table)| read_units(name, table, &optimizers, is_stochastic, dt))
            .collect::<Checked<_>>()?;
        let projections = (top.required_table("projection")?.named_tables()?.iter())
            .map(|(name, table)| read_weights(name, table, &names, &optimizers, is_stochastic))
            .collect::<Checked<_>>()?;

        let train = top.table("train")?;
        let nudge = || train.number("nudge", Bound::Between(1e-9, 1e3));
        let forms = [("plain", Form::Plain), ("midpoint", Form::Midpoint), ("symmetric", Form::Symmetric)];
        let method = match rule {
            _ if is_stochastic => Method::AlmeidaPineda,
            "bptt" => Method::Bptt,
            "almeida-pineda" => Method::AlmeidaPineda,
            "generec" => {
                Method::Contrastive { form: train.choice("form", "form", &forms, Some("plain"))?, nudge: nudge()? }
            }
            "chl" => Method::Contrastive { form: Form::Hebbian, nudge: nudge()? },
            _ => Method::Recirculation { regression: train.number_or("regression", Bound::BelowOne, 0.75)? },
        };
        let settled = if method.settles() && !is_stochastic { train.number_or("settled", SHARE, 1e-3)? } else { 0.0 };
        let loss_table = if is_stochastic { top.table("loss") } else { top.required_table("loss") }?;
        let [rule_place, loss_place] = [train.place_of("rule"), loss_table.place_of("kind")].map(Place::clone);
        let (loss, stochastic) =
            (read_loss(&loss_table, is_stochastic)?, is_stochastic.then(|| StochasticSpec::read(top, rule)));
        Ok(Self {
            populations,
            projections,
            method,
            rule_place,
            settled,
            loss,
            loss_place,
            stochastic: stochastic.transpose()?,
        })
    }
}

fn read_units(
    name: &str,
    table: &Section,
    optimizers: &Optimizers,
    is_stochastic: bool,
    dt: f64,
) -> Checked<UnitsSpec> {
    if name == "input" {
        return Err(refuse_input(table));
    }
    table.allow_unset(
        &["size", "neuron", "learn", "bounds", "optimizer"],
        &["synapse", "activity", "revive"],
        FOREIGN,
    )?;
    let neuron = table.required_table("neuron")?;
    let models = Vec::from_iter(
        UNIT_MODELS.iter().enumerate().map(|(place, &(name, activation))| (name, (place, name, activation))),
    );
    let (place, model, activation) = neuron.choice("model", "model of rate unit", &models, None)?;
    if is_stochastic != (place >= DETERMINISTIC_MODELS) {
        return Err(neuron.place_of("model").refuse("a network's units must be all stochastic, or all deterministic"));
    }
    let (tables, kinds) = (ModelTables::new(table, "neuron", &["neuron"])?, ["neuron.bias", "neuron.tau"]);
    let (kind, averaging) = if is_stochastic {
        tables.allow(&[&["model"], stochastic::keys_of(model)].concat(), &["bias"])?;
        (Some(stochastic::read_kind(&neuron, model)?), Averaging::Net)
    } else {
        tables.allow(&["model", "averaging"], &["bias", "tau"])?;
        let kinds = [("net", Averaging::Net), ("activation", Averaging::Activation)];
        (None, neuron.choice("averaging", "kind of averaging", &kinds, Some("net"))?)
    };
    // Without its biases, a stochastic network could not even learn how often each unit is on.
    let [learnable, default] = if is_stochastic { [&kinds[..1]; 2] } else { [&kinds[..], &[]] };
    let learned = read_learn(table, "this population", learnable, default)?;
    let mut tensors =
        vec![tables.read("bias", 0.0, (-MAX_WEIGHT, MAX_WEIGHT), learned[0], (optimizers, Trained::Model))?];
    if let Some(&learned) = learned.get(1) {
        // Below one tick, a time constant would overshoot.
        tensors.push(tables.read("tau", dt.max(1.0), (dt, 1e6), learned, (optimizers, Trained::Model))?);
    }
    Ok(UnitsSpec {
        name: name.into(),
        size: table.peek_integer("size", 1..=MAX_NEURONS)?.map(|size| size as usize),
        place: table.place_of("size").clone(),
        units: Units {
            activation,
            averaging,
            kind,
            bias: 0,
            learns_bias: learned[0],
            learns_tau: learned.get(1) == Some(&true),
        },
        tensors,
    })
}

fn read_weights(
    name: &str,
    table: &Section,
    populations: &[(&str, usize)],
    optimizers: &Optimizers,
    is_stochastic: bool,
) -> Checked<WeightsSpec> {
    let known = ["from", "to", "weight", "symmetric", "probability", "mask", "learn", "optimizer"];
    table.allow_unset(&known, &["delay", "delay_kind", "max_delay"], FOREIGN)?;
    let ends =
        [table.choice("from", "population", populations, None)?, table.choice("to", "population", populations, None)?];
    if ends[1] == populations.len() - 1 {
        return Err(table.place_of("to").refuse("nothing can project to `input`, which comes from the dataset"));
    }
    let values = Values::read(table, "weight", Bound::Between(-MAX_WEIGHT, MAX_WEIGHT), None)?;
    let (learns, own) =
        (read_learn(table, "a projection between rate units", &["weight"], &["weight"])?[0], table.table("optimizer")?);
    own.allow_unset(&["weight"], &["delay"], FOREIGN)?;
    let optimizer = learns.then_some(optimizers.get(Trained::Weight, &[(&own, "weight")])?);
    let symmetric = table.flag("symmetric", is_stochastic)?;
    if is_stochastic && !symmetric && ends[0] != populations.len() - 1 {
        let cause = "stochastic units have an equilibrium only if the weights between them are `symmetric`";
        return Err(table.place_of("symmetric").refuse(cause).help("leave this key out"));
    }
    Ok(WeightsSpec {
        name: name.into(),
        ends,
        symmetric,
        place: table.place.clone(),
        weights: TensorSource { kind: "weight".into(), values, optimizer, range: (-MAX_WEIGHT, MAX_WEIGHT) },
        sparsity: Sparsity::read(table)?,
    })
}

fn read_loss(table: &Section, is_stochastic: bool) -> Checked<Loss> {
    let foreign = ["margin", "window", "right", "bin", "readout", "gain", "delta"];
    let own = if is_stochastic { &foreign[2..4] } else { &foreign[..2] };
    table.allow_unset(&[&["kind", "tolerance"], own].concat(), &foreign, "other kinds of network")?;
    if is_stochastic {
        let tolerance = table.number_or("tolerance", SHARE, 0.5)?;
        return Ok(Loss { kind: LossKind::Squared, margin: 0.0, tolerance, window: None });
    }
    let kinds = [
        ("squared", LossKind::Squared),
        ("binary-cross-entropy", LossKind::BinaryCrossEntropy),
        ("cross-entropy", LossKind::CrossEntropy),
    ];
    Ok(Loss {
        kind: table.choice("kind", "loss for rate units", &kinds, None)?,
        margin: table.number_or("margin", Bound::BelowOne, 0.0)?,
        tolerance: table.number_or("tolerance", Bound::Positive, 0.5)?,
        window: table
            .get("window")
            .map(read_window)
            .transpose()?
            .inspect(|window| table.record("window", window.to_vec(), false)),
    })
}
