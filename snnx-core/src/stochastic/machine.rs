//! The weights, and what they make of many states at once.

use fearless_simd::Level;
use ndarray::{Array2, Axis};

use super::Kind;
use super::layer::{Layer, slices};
use crate::random::Stream;
use crate::rate::{Float, Link, Network, Problem, Weights};
use crate::train::Tensor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Held,
    Free,
    /// Outside the machine of a stack that is at work.
    Absent,
}

pub struct Machine<F> {
    pub level: Level,
    pub network: Network,
    pub links: Vec<Link>,
    weights: Weights<F>,
    pub layers: Vec<Layer<F>>,
    pub coupling: f64,
    /// By population, the one below it in a stack.
    below: Vec<Option<usize>>,
    /// The length and the number of a diffusion unit's steps in a sweep.
    steps: (f64, usize),
}

/// States of the network. Each matrix is [row, padded unit], by population, and empty where it is not needed.
#[derive(Clone)]
pub struct States<F> {
    pub parts: Vec<Part>,
    /// Those of held populations are only in the states that others are selected from.
    pub values: Vec<Array2<F>>,
    /// For free populations, the bias and the drive from held ones.
    pub bases: Vec<Array2<F>>,
    /// By row, the row of those first states that it comes from.
    pub owners: Vec<usize>,
}

pub fn select_rows<F: Float>(matrix: &Array2<F>, rows: &[usize]) -> Array2<F> {
    let (width, values) = (matrix.ncols(), matrix.as_slice().expect("states are in standard layout"));
    let mut chosen = Vec::with_capacity(rows.len() * width);
    rows.iter().for_each(|row| chosen.extend_from_slice(&values[row * width..][..width]));
    Array2::from_shape_vec((rows.len(), width), chosen).expect("it has that size")
}

/// By population, these `rows` if its part is the `chosen` one.
pub fn select_part<F: Float>(matrices: &[Array2<F>], parts: &[Part], chosen: Part, rows: &[usize]) -> Vec<Array2<F>> {
    let pairs = matrices.iter().zip(parts);
    pairs.map(|(own, &part)| if part == chosen { select_rows(own, rows) } else { Array2::default((0, 0)) }).collect()
}

pub fn stacked<F: Float>(upper: &Array2<F>, lower: &Array2<F>) -> Array2<F> {
    let values = [upper, lower].map(|own| own.as_slice().expect("states are in standard layout")).concat();
    Array2::from_shape_vec((upper.nrows() + lower.nrows(), upper.ncols()), values).expect("they have one width")
}

impl<F: Float> States<F> {
    pub fn rows(&self) -> usize {
        self.owners.len()
    }

    pub fn with(&self, part: Part) -> impl Iterator<Item = usize> + Clone + use<'_, F> {
        (0..self.parts.len()).filter(move |&population| self.parts[population] == part)
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let of_free = |matrices: &[Array2<F>]| select_part(matrices, &self.parts, Part::Free, rows);
        let owners = rows.iter().map(|&row| self.owners[row]).collect();
        Self { parts: self.parts.clone(), values: of_free(&self.values), bases: of_free(&self.bases), owners }
    }

    pub fn append(&mut self, other: &Self) {
        for population in other.with(Part::Free) {
            for (own, more) in [(&mut self.values, &other.values), (&mut self.bases, &other.bases)] {
                own[population].append(Axis(0), more[population].view()).expect("they have one width");
            }
        }
        self.owners.extend(&other.owners);
    }

    /// Each row `times` over.
    pub fn repeat(&self, times: usize) -> Self {
        self.select(&Vec::from_iter((0..self.rows() * times).map(|row| row / times)))
    }
}

impl<F: Float> Machine<F> {
    pub fn new(problem: &Problem, stack: &[usize]) -> Self {
        let network = problem.network.clone();
        let kind = |population: &crate::rate::Population| population.units.and_then(|units| units.kind);
        let layers = network.populations.iter().map(|own| Layer::new(own.size, kind(own).unwrap_or(Kind::Binary)));
        let mut below = vec![None; network.populations.len()];
        stack.windows(2).for_each(|pair| below[pair[1]] = Some(pair[0]));
        Self {
            level: Level::new(),
            links: network.links(),
            weights: Weights::new(&network),
            layers: layers.collect(),
            coupling: network.populations.iter().find_map(kind).map_or(1.0, Kind::coupling),
            steps: (problem.dt, problem.ticks),
            below,
            network,
        }
    }

    pub fn load(&mut self, parameters: &[Tensor]) {
        self.weights.load(self.level, &self.network, parameters, false);
        for (population, layer) in self.layers.iter_mut().enumerate() {
            let Some(units) = self.network.populations[population].units else { continue };
            let is_middle = self.below[population].is_some() && self.below.contains(&Some(population));
            for (row, tensor) in layer.biases.iter_mut().zip(&parameters[units.bias..][..1 + usize::from(is_middle)]) {
                row.iter_mut().zip(tensor).for_each(|(own, &bias)| *own = F::of(bias));
            }
            let inner = self.network.projections.iter().zip(parameters);
            let inner = inner.filter(|(own, _)| [own.from, own.to] == [population; 2]);
            layer.lateral = inner.map(|(_, own)| (own + &own.t()).mapv(|sum| F::of(sum / 2.0))).reduce(|a, b| a + b);
        }
    }

    /// Which of its two biases a population has among these `parts`.
    pub fn bias_of(&self, parts: &[Part], population: usize) -> usize {
        usize::from(self.below[population].is_some_and(|below| parts[below] == Part::Absent))
    }

    pub fn bias_rows(&self, parts: &[Part], population: usize, rows: usize) -> Array2<F> {
        let bias = &self.layers[population].biases[self.bias_of(parts, population)];
        Array2::from_shape_vec((rows, bias.len()), bias.repeat(rows)).expect("it has that size")
    }

    /// Adds to `nets` the drive into a population from the `values` of those that are `chosen`.
    pub fn drive(&self, to: usize, values: &[Array2<F>], chosen: impl Fn(usize) -> bool, nets: &mut Array2<F>) {
        for &link in self.links.iter().filter(|link| link.to == to && chosen(link.from)) {
            self.weights.of(link, false).add_product(self.level, values[link.from].view(), nets.view_mut());
        }
    }

    /// `rows` states from the `values` of the held populations. The free ones are 0.
    pub fn begin(&self, parts: Vec<Part>, mut values: Vec<Array2<F>>, rows: usize) -> States<F> {
        let mut bases = vec![Array2::default((0, 0)); parts.len()];
        for population in (0..parts.len()).filter(|&population| parts[population] == Part::Free) {
            bases[population] = self.bias_rows(&parts, population, rows);
            self.drive(population, &values, |from| parts[from] == Part::Held, &mut bases[population]);
            values[population] = Array2::zeros(bases[population].dim());
        }
        States { parts, values, bases, owners: (0..rows).collect() }
    }

    pub fn nets(&self, states: &States<F>, population: usize) -> Array2<F> {
        let mut nets = states.bases[population].clone();
        self.drive(population, &states.values, |from| states.parts[from] == Part::Free, &mut nets);
        nets
    }

    /// By row, the goodness that some free or some held `populations` have from their bases and from each other.
    pub fn goodness(&self, states: &States<F>, populations: &[usize]) -> Vec<f64> {
        let mut goodness = vec![0.0; states.rows()];
        for (place, &population) in populations.iter().enumerate() {
            let (layer, values) = (&self.layers[population], &states.values[population]);
            let mut nets = match states.parts[population] {
                Part::Free => states.bases[population].clone(),
                _ => self.bias_rows(&states.parts, population, states.rows()),
            };
            // Each pair counts once. Within a population the product has it twice, so all else is doubled first.
            let is_earlier = |from| populations[..place].contains(&from);
            let has_units = |population: usize| self.network.populations[population].units.is_some();
            let is_input = |from| populations.contains(&from) && !has_units(from);
            self.drive(population, &states.values, |from| is_earlier(from) || is_input(from), &mut nets);
            let mut scale = self.coupling;
            if layer.lateral.is_some() {
                nets *= F::of(2.0);
                scale /= 2.0;
                self.drive(population, &states.values, |from| from == population, &mut nets);
            }
            for ((sum, nets), values) in goodness.iter_mut().zip(nets.rows()).zip(values.rows()) {
                *sum += scale * nets.dot(&values).wide();
            }
        }
        goodness
    }

    /// Gives the free units values at infinite temperature.
    pub fn randomise(&self, states: &mut States<F>, random: &mut Stream) {
        for population in Vec::from_iter(states.with(Part::Free)) {
            states.values[population].fill(F::zero());
            self.layers[population].draw(self.level, states.values[population].view_mut(), random);
        }
    }

    /// Updates every free unit once, at the inverse temperature that `coldness` gives each row.
    pub fn sweep(&self, states: &mut States<F>, coldness: impl Fn(usize) -> f64, random: &mut Stream) {
        for (population, layer) in self.layers.iter().enumerate() {
            if states.parts[population] != Part::Free {
                continue;
            }
            let mut nets = self.nets(states, population);
            if layer.lateral.is_some() || layer.kind.is_continuous() {
                let rows = slices(states.values[population].view_mut()).zip(slices(nets.view_mut()));
                rows.enumerate().for_each(|(k, (row, nets))| layer.update(row, nets, coldness(k), self.steps, random));
            } else {
                for (row, mut nets) in nets.axis_iter_mut(Axis(0)).enumerate().filter(|(row, _)| coldness(*row) != 1.0)
                {
                    nets *= F::of(coldness(row));
                }
                layer.draw(self.level, nets.view_mut(), random);
                states.values[population] = nets;
            }
        }
    }

    /// One row of a population's matrix, without its padding.
    pub fn units<'a>(&self, population: usize, matrix: &'a Array2<F>, row: usize) -> &'a [F] {
        &matrix.row(row).to_slice().expect("a row is contiguous")[..self.layers[population].size]
    }
}
