//! The Yin-Yang set of Kriener, Göltz and Petrovici, with the splits of their publication.

use rand_mt::Mt;

use super::{Dataset, Event, Pattern, Pool, Role, Sample};

pub const SIDE: usize = 100;

/// Labelled patterns of the features x, y, 1 - x and 1 - y.
pub fn dataset() -> Dataset {
    let split = |seed, size| points(seed).take(size).map(sample).collect();
    let pools = vec![Pool { name: "input".into(), size: 4 }];
    Dataset {
        channels: 0,
        classes: 3,
        class_names: ["yin", "yang", "dot"].map(String::from).into(),
        pools,
        targets: None,
        train: split(42, 5000),
        validation: split(41, 1000),
        test: split(40, 1000),
    }
}

fn sample((x, y, class): (f64, f64, usize)) -> Sample {
    Pattern::new("", vec![Event::steady(0, Role::Clamp, vec![x, y, 1.0 - x, 1.0 - y])]).labelled(class)
}

/// The columns and rows of the cells of a square of `SIDE` whose middles lie in the disc, row by row.
pub fn cells() -> impl Iterator<Item = [usize; 2]> {
    let is_within = |cell: &[usize; 2]| (middle(cell[0]) - 0.5).hypot(middle(cell[1]) - 0.5) <= 0.5;
    (0..SIDE * SIDE).map(|cell| [cell % SIDE, cell / SIDE]).filter(is_within)
}

fn middle(place: usize) -> f64 {
    (place as f64 + 0.5) / SIDE as f64
}

/// A sample for each of the [`cells`].
pub fn plane() -> Vec<Sample> {
    cells().map(|cell| cell.map(middle)).map(|[x, y]| sample((x, y, class_of(x, y)))).collect()
}

/// Draws as NumPy's `RandomState` does, which gives the published points.
fn points(seed: u32) -> impl Iterator<Item = (f64, f64, usize)> {
    let mut words = Mt::new(seed);
    let real = |words: &mut Mt| {
        let (high, low) = (words.next_u32() >> 5, words.next_u32() >> 6);
        (f64::from(high) * 2f64.powi(26) + f64::from(low)) / 2f64.powi(53)
    };
    std::iter::repeat_with(move || {
        let wanted = loop {
            if let class @ 0..3 = words.next_u32() as usize & 3 {
                break class;
            }
        };
        loop {
            let (x, y) = (real(&mut words), real(&mut words));
            if (x - 0.5).hypot(y - 0.5) <= 0.5 && class_of(x, y) == wanted {
                break (x, y, wanted);
            }
        }
    })
}

fn class_of(x: f64, y: f64) -> usize {
    let (right, left) = ((x - 0.75).hypot(y - 0.5), (x - 0.25).hypot(y - 0.5));
    if right.min(left) < 0.1 { 2 } else { usize::from(left <= 0.25 || (y > 0.5 && right > 0.25)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last point and the class counts of each file in github.com/lkriener/yin_yang_data_set.
    #[test]
    fn the_splits_are_the_published_ones() {
        let published = [
            (42, 5000, (0.7690797231107925, 0.5883389337522971, 2), [1681, 1702, 1617]),
            (41, 1000, (0.7107040957004825, 0.804733352731108, 1), [316, 336, 348]),
            (40, 1000, (0.32834060537145815, 0.3899830419619741, 1), [350, 316, 334]),
        ];
        for (seed, size, last, counts) in published {
            let split: Vec<_> = points(seed).take(size).collect();
            assert_eq!(split[size - 1], last);
            assert_eq!([0, 1, 2].map(|class| split.iter().filter(|point| point.2 == class).count()), counts);
        }
    }
}
