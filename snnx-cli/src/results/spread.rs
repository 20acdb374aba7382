//! The mean and the spread of a figure over seeds.

#[derive(Clone, Copy)]
pub struct Spread {
    pub mean: f64,
    /// The sample's standard deviation, or 0 for one value.
    pub deviation: f64,
    pub count: usize,
}

impl Spread {
    /// One deviation either way.
    pub fn ends(&self) -> [f64; 2] {
        [self.mean - self.deviation, self.mean + self.deviation]
    }

    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values = Vec::from_iter(values);
        let (count, mean) = (values.len(), values.iter().sum::<f64>() / values.len() as f64);
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        (count > 0).then(|| Self { mean, deviation: (squares / (count - 1).max(1) as f64).sqrt(), count })
    }
}
