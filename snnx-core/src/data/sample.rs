use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{Event, Pattern};

/// Channels are stored in 16 bits.
pub const MAX_CHANNELS: usize = 1 << 16;

/// One labelled recording, kept at the precision of its source. Copies share their contents.
#[derive(Clone, Debug)]
pub struct Sample {
    pub times: Times,
    /// The channel of each spike.
    pub channels: Arc<[u16]>,
    pub label: usize,
    pub speaker: Option<u32>,
    /// Values in place of spikes.
    pub pattern: Option<Arc<Pattern>>,
    /// For regression: by output, a first spike's time; or by time and output, a voltage.
    pub targets: Option<Arc<[f32]>>,
    /// What its file calls it.
    pub name: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub enum Times {
    HalfSeconds(Arc<[f16]>),
    SingleSeconds(Arc<[f32]>),
    Milliseconds(Arc<[f64]>),
}

/// The spikes of one trial as the engines take them, in any order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spikes {
    pub times: Vec<f64>,
    pub channels: Vec<u32>,
}

impl Sample {
    /// A sample of `(time, channel)` pairs.
    pub fn new(label: usize, spikes: impl IntoIterator<Item = (f64, u16)>) -> Self {
        let (times, channels): (Vec<_>, Vec<_>) = spikes.into_iter().unzip();
        Self {
            times: Times::Milliseconds(times.into()),
            channels: channels.into(),
            label,
            speaker: None,
            pattern: None,
            targets: None,
            name: None,
        }
    }

    /// Those of its pattern, if it has one.
    pub fn events(&self) -> &[Event] {
        self.pattern.as_ref().map(|pattern| &pattern.events[..]).unwrap_or_default()
    }

    /// The memory that its spikes take.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.channels)
            + match &self.times {
                Times::HalfSeconds(times) => size_of_val(&**times),
                Times::SingleSeconds(times) => size_of_val(&**times),
                Times::Milliseconds(times) => size_of_val(&**times),
            }
    }

    pub fn append_to(&self, spikes: &mut Spikes) {
        spikes.channels.extend(self.channels.iter().map(|&channel| u32::from(channel)));
        // Widen before scaling: in half precision 1.169 s times 1000 is not 1169 ms.
        let milliseconds = |seconds: &f32| f64::from(*seconds) * 1000.0;
        match &self.times {
            Times::HalfSeconds(times) => {
                let mut wide = [0.0; 256];
                for chunk in times.chunks(wide.len()) {
                    let wide = &mut wide[..chunk.len()];
                    chunk.convert_to_f32_slice(wide);
                    spikes.times.extend(wide.iter().map(milliseconds));
                }
            }
            Times::SingleSeconds(times) => spikes.times.extend(times.iter().map(milliseconds)),
            Times::Milliseconds(times) => spikes.times.extend_from_slice(times),
        }
    }
}

impl Times {
    pub fn count(&self) -> usize {
        match self {
            Self::HalfSeconds(times) => times.len(),
            Self::SingleSeconds(times) => times.len(),
            Self::Milliseconds(times) => times.len(),
        }
    }
}

impl Spikes {
    pub fn clear(&mut self) {
        self.times.clear();
        self.channels.clear();
    }

    /// Each channel's spikes keep their order.
    pub fn sort_by_channel(&mut self) {
        if !self.channels.is_sorted() {
            let mut spikes = Vec::from_iter(self.iter());
            spikes.sort_by_key(|spike| spike.1);
            (self.times, self.channels) = spikes.into_iter().unzip();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (f64, u32)> + Clone {
        self.times.iter().copied().zip(self.channels.iter().copied())
    }
}
