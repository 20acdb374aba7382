//! Patterns in the manner of the semantic network of Rogers and others (2004): 48 items in six categories, each
//! with a name, a description and a picture, any of which cues all three.

use rand::RngExt;

use super::tasks::one_hot;
use super::{Dataset, Event, Pattern, Role};
use crate::random::{Stream, stream};

const ITEMS: usize = 8;
const POOLS: [(&str, usize); 3] = [("name", 40), ("verbal_descriptors", 112), ("visual_features", 64)];

/// Each category's name, its domain (animal, artefact or fruit), and its items' name units. Some share one.
const CATEGORIES: [(&str, usize, [usize; ITEMS]); 6] = [
    ("bird", 0, [0, 0, 0, 0, 0, 1, 2, 3]),
    ("mammal", 0, [4, 5, 6, 7, 8, 9, 9, 9]),
    ("fruit", 2, [10, 11, 12, 13, 14, 15, 16, 17]),
    ("vehicle", 1, [18, 19, 20, 21, 22, 23, 24, 25]),
    ("household", 1, [26, 27, 28, 29, 30, 31, 32, 33]),
    ("tool", 1, [34, 35, 36, 37, 38, 39, 39, 39]),
];

/// The features of each domain, then a `block` for each category, of which half are typical and half distinctive.
fn features(category: usize, domains: [usize; 3], block: usize, random: &mut Stream) -> Vec<f64> {
    let shared = domains
        .into_iter()
        .enumerate()
        .flat_map(|(domain, count)| vec![0.8 * f64::from(domain == CATEGORIES[category].1); count]);
    let own = (0..CATEGORIES.len() * block)
        .map(|unit| f64::from(unit / block == category) * if unit % block < block / 2 { 0.8 } else { 0.2 });
    shared.chain(own).map(|chance| f64::from(random.random_bool(chance))).collect()
}

pub fn dataset(seed: u64) -> Dataset {
    let (random, mut items) = (&mut stream(seed, "semantic", &[]), Vec::<[Vec<f64>; 3]>::new());
    while items.len() < CATEGORIES.len() * ITEMS {
        let (category, member) = (items.len() / ITEMS, items.len() % ITEMS);
        let (_, domain, names) = CATEGORIES[category];
        let name = one_hot(POOLS[0].1, names[member]);
        // The last of a description always hold: the category, and living or man-made.
        let labels =
            (0..CATEGORIES.len()).map(|label| label == category).chain([domain != 1, domain == 1]).map(f64::from);
        let item = [
            name,
            features(category, [12, 6, 2], 14, random).into_iter().chain(labels).collect(),
            features(category, [10, 4, 2], 8, random),
        ];
        // Items that differ in a single feature could hardly be told apart.
        let differ = |a: &[f64], b: &[f64]| a.iter().zip(b).filter(|(a, b)| a != b).count() > 1;
        if items.iter().all(|other| differ(&other[1], &item[1]) && differ(&other[2], &item[2])) {
            items.push(item);
        }
    }
    let pattern = |(cue, index): (usize, usize)| {
        // What a shared name calls to mind is what most of its items have.
        let meant: Vec<_> = items.iter().filter(|other| other[cue] == items[index][cue]).collect();
        let most = |pool: usize, unit: usize| {
            f64::from(2 * meant.iter().filter(|item| item[pool][unit] == 1.0).count() > meant.len())
        };
        let target = |pool: usize| Event {
            pool,
            role: Role::Target,
            window: Some([5.0, 7.0]),
            values: (0..POOLS[pool].1).map(|unit| most(pool, unit)).collect(),
        };
        let clamp = Event { pool: cue, role: Role::Clamp, window: Some([0.0, 3.0]), values: items[index][cue].clone() };
        let name = format!(
            "{}{} by {}",
            CATEGORIES[index / ITEMS].0,
            index % ITEMS + 1,
            ["name", "description", "picture"][cue]
        );
        Pattern::new(name, std::iter::once(clamp).chain((0..POOLS.len()).map(target)).collect())
    };
    Dataset::of_patterns(
        &POOLS,
        (0..POOLS.len()).flat_map(|cue| (0..items.len()).map(move |index| (cue, index))).map(pattern),
    )
}
