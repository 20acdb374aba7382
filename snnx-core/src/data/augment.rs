//! `blend` and `shift` (Nowotny, Turner and Knight; used by Mészáros, Knight and Nowotny 2025), then what changes
//! single spikes: `stretch`, `jitter`, `mask`, `dropout` and `swell`.

use rand::RngExt;
use rand::distr::{Bernoulli, Distribution};

use super::{Dataset, Sample, Spikes};
use crate::random::{Stream, stream};

#[derive(Clone, Copy, Debug, Default)]
pub struct Augmentation {
    pub blend: Option<Blend>,
    /// A sample moves along the channels by a whole number from `-shift..=shift`.
    pub shift: u32,
    /// Its times, and its channels around their middle, are scaled by a factor from `1 / (1 + s)` to `1 + s`.
    pub stretch: [f64; 2],
    /// Each spike moves by up to this, either way.
    pub jitter: f64,
    /// It loses the spikes in a span of time, and those in a band of channels, of up to this length.
    pub mask: [f64; 2],
    /// The chance that a spike is lost.
    pub dropout: f64,
    pub swell: Option<Swell>,
}

impl Augmentation {
    fn changes_spikes(&self) -> bool {
        [self.stretch, self.mask, [self.jitter, self.dropout]] != [[0.0; 2]; 3]
    }

    pub fn is_on(&self) -> bool {
        self.blend.is_some() || self.swell.is_some() || self.shift > 0 || self.changes_spikes()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Blend {
    /// The chance that a sample is replaced by a blend of itself and another of its class.
    pub share: f64,
    /// The chance that each spike of the two is kept.
    pub keep: f64,
}

/// The rate of spikes is scaled by a factor that runs straight from one random point in time to the next.
#[derive(Clone, Copy, Debug)]
pub struct Swell {
    /// Each point's factor is from `1 / (1 + depth)` to `1 + depth`.
    pub depth: f64,
    /// At least two, evenly from 0 to the last spike.
    pub points: usize,
}

impl Swell {
    fn apply(self, mut random: Stream, spikes: &mut Spikes) {
        let factors = Vec::from_iter((0..self.points).map(|_| (1.0 + self.depth).powf(random.random_range(-1.0..1.0))));
        let (plain, last) = (spikes.clone(), spikes.times.iter().copied().fold(f64::MIN_POSITIVE, f64::max));
        let (most, mut kept) = (self.depth as usize + 2, 0);
        spikes.times.resize(most * plain.times.len(), 0.0);
        spikes.channels.resize(spikes.times.len(), 0);
        for (time, channel) in plain.iter() {
            let place = time / last * (self.points - 1) as f64;
            let point = (place as usize).min(self.points - 2);
            let factor = factors[point] + (place - point as f64) * (factors[point + 1] - factors[point]);
            for copy in kept..kept + most {
                (spikes.times[copy], spikes.channels[copy]) = (time, channel);
            }
            kept += (factor + random.random::<f64>()) as usize;
        }
        spikes.times.truncate(kept);
        spikes.channels.truncate(kept);
    }
}

/// An [`Augmentation`] of one training split.
pub struct Augmenter {
    settings: Augmentation,
    seed: u64,
    channels: usize,
    members_of_class: Vec<Vec<usize>>,
}

/// A move in time and along the channels.
type Offset = (f64, i64);

impl Augmenter {
    /// `None` where the settings change nothing.
    pub fn new(settings: Augmentation, dataset: &Dataset, seed: u64) -> Option<Self> {
        settings.is_on().then(|| {
            let mut members_of_class = vec![Vec::new(); dataset.classes.max(1)];
            for (index, sample) in dataset.train.iter().enumerate() {
                members_of_class[sample.label].push(index);
            }
            Self { settings, seed, channels: dataset.channels, members_of_class }
        })
    }

    /// Augments `spikes`, which hold those of `samples[index]`.
    pub(super) fn apply(&self, samples: &[Sample], index: usize, epoch: usize, spikes: &mut Spikes) {
        self.blend_and_shift(samples, index, stream(self.seed, "augment", &[epoch, index]), spikes);
        if self.settings.changes_spikes() {
            self.distort(stream(self.seed, "distort", &[epoch, index]), spikes);
        }
        if let Some(swell) = self.settings.swell {
            swell.apply(stream(self.seed, "swell", &[epoch, index]), spikes);
        }
    }

    fn distort(&self, mut random: Stream, spikes: &mut Spikes) {
        let (Augmentation { stretch, jitter, mask, dropout, .. }, channels) = (self.settings, self.channels as f64);
        let [slower, wider] = stretch.map(|most| (1.0 + most).powf(random.random_range(-1.0..1.0)));
        let last = slower * spikes.times.iter().copied().fold(0.0, f64::max);
        let [span, band] = [(mask[0], last), (mask[1], channels)].map(|(most, extent)| {
            let length = most * random.random::<f64>();
            let start = (extent - length).max(0.0) * random.random::<f64>();
            start..start + length
        });
        let mut kept = 0;
        for spike in 0..spikes.times.len() {
            let [moved, lost] = random.random::<[u32; 2]>().map(|bits| f64::from(bits) / 2f64.powi(32));
            let time = slower * spikes.times[spike] + jitter * (2.0 * moved - 1.0);
            let channel = (f64::from(spikes.channels[spike]) + 0.5 - channels / 2.0) * wider + channels / 2.0;
            (spikes.times[kept], spikes.channels[kept]) = (time.max(0.0), channel as u32);
            let is_masked = span.contains(&time) | band.contains(&channel);
            kept += usize::from((lost >= dropout) & !is_masked & (0.0..channels).contains(&channel));
        }
        spikes.times.truncate(kept);
        spikes.channels.truncate(kept);
    }

    fn blend_and_shift(&self, samples: &[Sample], index: usize, mut random: Stream, spikes: &mut Spikes) {
        let reach = i64::from(self.settings.shift);
        let shift = random.random_range(-reach..=reach);
        let own = spikes.times.len();
        let Some(blend) = self.settings.blend.filter(|blend| random.random_bool(blend.share)) else {
            return self.rewrite(spikes, |_| (0.0, shift), || true);
        };
        samples[self.partner(index, samples[index].label, &mut random)].append_to(spikes);
        let (time, channel) = half_way(spikes, own);
        let keep = Bernoulli::new(blend.keep).expect("`keep` is a probability");
        let offset = |spike| if spike < own { (time, shift + channel) } else { (-time, shift - channel) };
        self.rewrite(spikes, offset, || keep.sample(&mut random));
    }

    /// Another sample of the class, unless it has only one.
    fn partner(&self, index: usize, label: usize, random: &mut Stream) -> usize {
        let members = &self.members_of_class[label];
        let last = members.len() - 1;
        let drawn = members[random.random_range(0..last.max(1))];
        if drawn == index { members[last] } else { drawn }
    }

    /// Moves each spike, and drops those that are not kept or fall off an edge.
    fn rewrite(&self, spikes: &mut Spikes, offset: impl Fn(usize) -> Offset, mut keep: impl FnMut() -> bool) {
        let mut kept = 0;
        for spike in 0..spikes.times.len() {
            let (later, higher) = offset(spike);
            let (time, channel) = (spikes.times[spike] + later, i64::from(spikes.channels[spike]) + higher);
            // Written whether kept or not: a branch on a coin toss would be mispredicted half the time.
            spikes.times[kept] = time;
            spikes.channels[kept] = channel as u32;
            kept += usize::from(keep() & (time >= 0.0) & (0..self.channels as i64).contains(&channel));
        }
        spikes.times.truncate(kept);
        spikes.channels.truncate(kept);
    }
}

/// Half the way from the centre of mass of the first `own` spikes to that of the rest.
fn half_way(spikes: &Spikes, own: usize) -> Offset {
    let all = spikes.times.len();
    if own == 0 || own == all {
        return (0.0, 0);
    }
    let centre = |part: std::ops::Range<usize>| {
        let count = part.len() as f64;
        let channels: u64 = spikes.channels[part.clone()].iter().map(|&channel| u64::from(channel)).sum();
        (spikes.times[part].iter().sum::<f64>() / count, channels as f64 / count)
    };
    let (from, to) = (centre(0..own), centre(own..all));
    ((to.0 - from.0) / 2.0, ((to.1 - from.1) / 2.0).round() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Batch;

    fn draws(train: Vec<Sample>, settings: Augmentation) -> Vec<Spikes> {
        let dataset = Dataset { channels: 20, classes: 2, train, ..Dataset::default() };
        let augmenter = Augmenter::new(settings, &dataset, 3).unwrap();
        let draw = |epoch| {
            let mut spikes = Spikes::default();
            Batch { samples: &dataset.train, indices: &[0], epoch: Some(epoch), augmenter: Some(&augmenter) }
                .read(0, &mut spikes);
            spikes
        };
        (0..1000).map(draw).collect()
    }

    #[test]
    fn shift_moves_all_channels_together_and_drops_what_falls_off() {
        let sample = Sample::new(0, [(1.0, 1), (2.0, 10)]);
        let mut seen: Vec<_> = draws(vec![sample], Augmentation { blend: None, shift: 2, ..Augmentation::default() })
            .into_iter()
            .map(|s| s.channels)
            .collect();
        seen.sort();
        seen.dedup();
        assert_eq!(seen, [vec![0, 9], vec![1, 10], vec![2, 11], vec![3, 12], vec![8]]);
    }

    #[test]
    fn blend_joins_two_of_one_class_at_their_common_centre() {
        let train = vec![
            Sample::new(0, [(10.0, 2), (20.0, 4)]),
            Sample::new(1, [(99.0, 19)]),
            Sample::new(0, [(34.0, 11), (36.0, 11)]),
        ];
        for spikes in
            draws(train, Augmentation { blend: Some(Blend { share: 1.0, keep: 1.0 }), ..Augmentation::default() })
        {
            assert_eq!(spikes.iter().collect::<Vec<_>>(), [(20.0, 6), (30.0, 8), (24.0, 7), (26.0, 7)]);
        }
    }

    #[test]
    fn blend_follows_its_share_and_keep() {
        let sample = Sample::new(0, (0..100).map(|k| (f64::from(k), 5)));
        let settings = Augmentation { blend: Some(Blend { share: 0.3, keep: 0.1 }), ..Augmentation::default() };
        let counts = draws(vec![sample.clone(), sample], settings).into_iter().map(|spikes| spikes.times.len());
        let blends: Vec<_> = counts.filter(|&count| count != 100).collect();
        assert!((250..350).contains(&blends.len()));
        assert!((blends.iter().sum::<usize>() as f64 / blends.len() as f64 - 20.0).abs() < 1.0);
    }

    #[test]
    fn swell_scales_the_rate_between_its_points_and_moves_no_spike() {
        let sample = Sample::new(0, [0.0, 25.0, 50.0, 100.0].map(|time| [(time, 3); 400]).concat());
        let settings = Augmentation { swell: Some(Swell { depth: 1.0, points: 3 }), ..Augmentation::default() };
        let mut range = [f64::MAX, 0.0];
        for spikes in draws(vec![sample], settings) {
            let counts = [0.0, 25.0, 50.0, 100.0].map(|time| spikes.iter().filter(|&own| own == (time, 3)).count());
            assert_eq!(counts.iter().sum::<usize>(), spikes.times.len());
            let [first, between, middle, last] = counts.map(|count| count as f64 / 400.0);
            assert!((between - (first + middle) / 2.0).abs() < 0.13, "{counts:?}");
            range = [range[0].min(last), range[1].max(last)];
        }
        assert!((range[0] - 0.5).abs() < 0.08 && (range[1] - 2.0).abs() < 0.02, "{range:?}");
    }

    #[test]
    fn each_distortion_keeps_to_its_measure() {
        let sample = Sample::new(0, (0..100).map(|k| (10.0 + f64::from(k), k as u16 % 20)));
        let of = |settings| draws(vec![sample.clone()], settings);
        let range = |values: Vec<f64>| [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
        let near =
            |found: [f64; 2], ends: [f64; 2]| assert!((0..2).all(|k| (found[k] - ends[k]).abs() < 0.3), "{found:?}");
        let (none, count) = (Augmentation::default(), |spikes: &Spikes| spikes.times.len() as f64);
        near(
            range(of(Augmentation { stretch: [1.0, 0.0], ..none }).iter().map(|own| own.times[0]).collect()),
            [5.0, 20.0],
        );
        near(range(of(Augmentation { jitter: 3.0, ..none }).iter().map(|own| own.times[0]).collect()), [7.0, 13.0]);
        near(range(of(Augmentation { mask: [20.0, 0.0], ..none }).iter().map(count).collect()), [80.0, 100.0]);
        near(range(of(Augmentation { mask: [0.0, 4.0], ..none }).iter().map(count).collect()), [80.0, 100.0]);
        near(range(of(Augmentation { stretch: [0.0, 1.0], ..none }).iter().map(count).collect()), [50.0, 100.0]);
        near([of(Augmentation { dropout: 0.3, ..none }).iter().map(count).sum::<f64>() / 1000.0; 2], [70.0; 2]);
    }
}
