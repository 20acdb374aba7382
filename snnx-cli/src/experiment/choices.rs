//! Settings that snnx chooses where a file leaves out weights. They are written into the settings as a user would write
//! them, so the resolved file has them and gives the same run.

use snnx_core::spiking::{Loss, Network, Problem};

use super::calibration::{self, Spread};
use super::merge::set_key;
use super::tree::Node;
use super::{Net, Plan, Sources};
use crate::refusal::Checked;

/// The deviation of a trial's scores that `gain` starts them with.
const SCORES: f64 = 0.6;

fn tables<'a>(root: &'a Node, key: &str) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
    let entries = root.get(key).and_then(Node::entries).unwrap_or_default();
    entries.iter().filter(|entry| entry.node.entries().is_some()).map(|entry| (&entry.key[..], &entry.node))
}

fn lacks(node: &Node, key: &str) -> bool {
    node.at(key).is_none_or(Node::is_unset)
}

fn set(root: &mut Node, key: &str, value: &str) {
    let last = key.rsplit('.').next().unwrap_or(key);
    let mut parsed = Node::parse("snnx's own choice", format!("{last} = {value}")).expect("it is TOML");
    set_key(root, key, parsed.take(last).expect("it was just written"));
}

/// With two digits.
fn short(value: f64) -> String {
    format!("{value:.1e}")
}

/// `root` with all that it leaves to snnx, or `None` if that is nothing. `plan` makes a plan of complete settings.
pub fn complete(root: &Node, sources: &Sources, plan: impl Fn(&Node) -> Checked<Plan>) -> Checked<Option<Node>> {
    let unweighted =
        Vec::from_iter(tables(root, "projection").filter(|(_, table)| lacks(table, "weight")).map(|(name, _)| name));
    let has_no_strength =
        |table: &Node| table.get("activity").is_some_and(|own| own.entries().is_some() && lacks(own, "strength"));
    let mut unheld =
        Vec::from_iter(tables(root, "population").filter(|(_, table)| has_no_strength(table)).map(|(name, _)| name));
    if unweighted.is_empty() && unheld.is_empty() {
        return Ok(None);
    }
    let mut root = root.clone();
    unweighted.iter().for_each(|name| set(&mut root, &format!("projection.{name}.weight"), "{ mean = 0, sd = 1 }"));
    unheld.iter().for_each(|name| set(&mut root, &format!("population.{name}.activity.strength"), "0"));
    let duration = root.at("simulation.duration").and_then(Node::number).filter(|own| (0.0..1e9).contains(own));
    for name in &unweighted {
        let table = root.get("projection").and_then(|all| all.get(name)).expect("it was listed");
        let learns =
            table.get("learn").and_then(Node::list).unwrap_or_default().iter().any(|kind| kind.text() == Some("delay"));
        let is_loop = table.get("from").and_then(Node::text) == table.get("to").and_then(Node::text);
        if let Some(duration) = duration.filter(|_| learns && !is_loop && table.get("delay").is_none()) {
            let most = table
                .get("max_delay")
                .and_then(Node::number)
                .unwrap_or(f64::MAX)
                .min(short(0.15 * duration).parse().expect("it is a number"));
            set(&mut root, &format!("projection.{name}.delay"), &format!("{{ min = 0, max = {most:e} }}"));
        }
    }
    // All seeds get the same choices, and so does a run that starts from another.
    let mut trial = root.clone();
    set(&mut trial, "seed", "0");
    set(&mut trial, "train.start", "false");
    let trial = plan(&trial)?;
    let Net::Spiking(problem, dt) = &trial.net else {
        for (spec, tensor) in trial.settings.tensors.iter().zip(&trial.first_parameters) {
            if spec.name.strip_suffix(".weight").is_some_and(|name| unweighted.contains(&name)) {
                set(
                    &mut root,
                    &format!("projection.{}", spec.name),
                    &format!("{{ mean = 0, sd = {} }}", short((tensor.nrows() as f64).powf(-0.5))),
                );
            }
        }
        return Ok(Some(root));
    };
    for (index, own) in problem.network.populations.iter().enumerate() {
        let (key, target) = (format!("population.{}.activity", own.name), calibration::wanted_spikes(problem, index));
        // Over a long trial, hidden neurons that nothing holds come to fire ever more.
        let is_hidden = index != problem.network.output && problem.systems[index].fires();
        if is_hidden && target > 2.0 && !unweighted.is_empty() && root.at(&key).is_none() {
            set(&mut root, &format!("{key}.target"), &short(target));
            unheld.push(&own.name);
        }
        // A spike's share of the loss falls with the number of spikes and the root of that of neurons.
        if unheld.contains(&&own.name[..]) {
            set(
                &mut root,
                &format!("{key}.strength"),
                &short(2.2e-3 / (target.max(1.0).powi(2) * (own.size as f64).sqrt())),
            );
        }
    }
    if !unweighted.is_empty() {
        let open = Vec::from_iter(problem.network.projections.iter().map(|own| unweighted.contains(&&own.name[..])));
        let found = sources
            .calibrations
            .get(format!("{} {open:?}", trial.name), || Ok(calibration::calibrate(&trial, problem, *dt, &open)))?;
        choose_weights(&mut root, &trial, problem, &found.weights);
        if let (Loss::CrossEntropy { .. }, Some(spread)) =
            (problem.loss, found.measures.filter(|_| lacks(&root, "loss.gain")))
        {
            set(&mut root, "loss.gain", &short((SCORES / spread).clamp(1e-6, 1e6)));
        }
        if dt.is_some() && problem.surrogate.is_none() && root.at("train.slope_floor").is_none() {
            set(&mut root, "train.slope_floor", "0.015");
        }
    }
    Ok(Some(root))
}

/// The weights, and the rates that go with them.
fn choose_weights(root: &mut Node, plan: &Plan, problem: &Problem, weights: &[Option<Spread>]) {
    let has_rates = ["weight", "delay"].map(|kind| {
        !lacks(root, &format!("optimizer.{kind}.rate"))
            || root.at(&format!("optimizer.{kind}.kind")).and_then(Node::text) == Some("sgd")
    });
    for (index, (projection, spread)) in problem.network.projections.iter().zip(weights).enumerate() {
        let (table, Some(Spread { mean, sd })) = (format!("projection.{}", projection.name), *spread) else { continue };
        set(root, &format!("{table}.weight"), &format!("{{ mean = {}, sd = {} }}", short(mean), short(sd)));
        // Where many spikes share the drive, the weights start small, but must come to differ by far more.
        let rate = if mean > 0.0 { 0.03 * mean.sqrt() } else { 0.15 * sd };
        let is_learned = plan.settings.tensors[Network::weight_tensor(index)].optimizer.is_some();
        if is_learned && !has_rates[0] && root.at(&format!("{table}.optimizer.weight")).is_none() {
            set(root, &format!("{table}.optimizer.weight.rate"), &short(rate));
        }
    }
    let mut fill = |key: &str, value: &str| root.at(key).is_none().then(|| set(root, key, value));
    if !has_rates[0] {
        let batches = plan.settings.epochs * plan.dataset.train.len().div_ceil(plan.settings.batch_size);
        fill("optimizer.weight.schedule", "{ kind = \"cosine\" }");
        fill(
            "optimizer.weight.ease_in",
            &format!("{{ factor = {:.2} }}", 1e3f64.powf(20.0 / batches as f64).clamp(1.05, 1e3)),
        );
    }
    if !has_rates[1] {
        fill("optimizer.delay.rate", &short(problem.duration / 1000.0));
        fill("optimizer.delay.schedule", "{ kind = \"cosine\" }");
    }
}
