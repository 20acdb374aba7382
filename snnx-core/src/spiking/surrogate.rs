//! What BPTT puts in place of the threshold's derivative (Neftci, Mostafa and Zenke 2019).

use crate::algebra::Term;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SurrogateShape {
    /// `max(0, 1 - |u|)`
    Triangle,
    /// `1 / (1 + |u|)²`
    FastSigmoid,
    /// `1 / (1 + u²)`
    Arctan,
}

/// `ds/dg = height shape(g / width)`, where `g` is the threshold function.
#[derive(Clone, Copy, Debug)]
pub struct Surrogate {
    pub shape: SurrogateShape,
    pub width: f64,
    pub height: f64,
    /// Whether the voltage's reset passes no gradient to its spike. Those of other variables always do.
    pub detaches_reset: bool,
}

impl Surrogate {
    /// Beyond this distance from the threshold it is zero. Neurons that cannot fire are put further off still.
    pub fn reach(&self) -> f32 {
        if self.shape == SurrogateShape::Triangle { self.width as f32 } else { 1e29 }
    }

    pub(crate) fn at<'g>(&self, level: Term<'g>) -> Term<'g> {
        let u = level / self.width;
        let size = u.max(-u);
        match self.shape {
            SurrogateShape::Triangle => (size * -self.height + self.height).max(0.0),
            SurrogateShape::FastSigmoid => ((size + 1.0) * (size + 1.0)).recip() * self.height,
            SurrogateShape::Arctan => (u * u + 1.0).recip() * self.height,
        }
    }
}
