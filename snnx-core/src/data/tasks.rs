//! The small classical tasks of rate networks.

use std::f64::consts::TAU;

use super::{Dataset, Event, Pattern, Role};

pub(crate) fn one_hot(size: usize, on: usize) -> Vec<f64> {
    (0..size).map(|unit| f64::from(unit == on)).collect()
}

fn mapping(name: String, input: Vec<f64>, output: Vec<f64>) -> Pattern {
    Pattern::new(name, vec![Event::steady(0, Role::Clamp, input), Event::steady(1, Role::Target, output)])
}

pub fn xor() -> Dataset {
    let pattern = |[a, b]: [u8; 2]| mapping(format!("{a}{b}"), vec![a.into(), b.into()], vec![(a ^ b).into()]);
    Dataset::of_patterns(&[("input", 2), ("output", 1)], [[0, 0], [0, 1], [1, 0], [1, 1]].map(pattern))
}

/// Each of `size` patterns with one unit on is its own target.
pub fn encoder(size: usize) -> Dataset {
    let pattern = |on: usize| mapping(on.to_string(), one_hot(size, on), one_hot(size, on));
    Dataset::of_patterns(&[("input", size), ("output", size)], (0..size).map(pattern))
}

/// Pearlmutter's figure eight, or with one `lobe` his circle, with a period of 16 intervals.
///
/// There is a pattern for each of 1, 2, 4, ... periods and for the whole trial, all scored from time 4. The short
/// ones are learned first, and the long ones make the course a limit cycle.
pub fn trajectory(lobes: usize, dt: f64, ticks: usize) -> Dataset {
    const PERIOD: f64 = 16.0;
    let (first, period) = (((4.0 / dt).round() as usize).min(ticks - 1), ((PERIOD / dt).round() as usize).max(1));
    let point = |tick: usize| {
        let angle = TAU * tick as f64 * dt / PERIOD;
        [angle.sin(), if lobes == 1 { angle.cos() } else { (2.0 * angle).sin() }].map(|wave| 0.5 + 0.35 * wave)
    };
    let pattern = |last: usize| {
        let (window, values) =
            (Some([first, last].map(|tick| tick as f64 * dt)), (first + 1..=last).flat_map(point).collect());
        Pattern::new(format!("until {}", last as f64 * dt), vec![Event { pool: 0, role: Role::Target, window, values }])
    };
    let ends = (0..).map(|doublings| first + (period << doublings)).take_while(|&last| last < ticks);
    Dataset::of_patterns(&[("output", 2)], ends.chain([ticks]).map(pattern))
}

/// Hinton's two families of the same shape: 104 cases of a person and a relation, with one or two answers.
pub fn family_trees() -> Dataset {
    // Even numbers are men, and each is married to the next number, but for the two youngest.
    const PEOPLE: usize = 12;
    const COUPLES: usize = 5;
    // Each person's father. Couples 0 and 1 are the grandparents; 4, 7 and 6, 9 are their children.
    const FATHERS: [Option<usize>; PEOPLE] =
        [None, None, None, None, Some(0), None, Some(2), Some(0), None, Some(2), Some(6), Some(6)];
    const RELATIONS: [&str; 12] = [
        "father", "mother", "husband", "wife", "son", "daughter", "brother", "sister", "uncle", "aunt", "nephew",
        "niece",
    ];
    let spouse = |person: usize| (person < 2 * COUPLES).then_some(person ^ 1);
    let is_parent = |parent: usize, child: usize| FATHERS[child] == Some(parent & !1);
    let are_siblings = |a: usize, b: usize| a != b && FATHERS[a].is_some() && FATHERS[a] == FATHERS[b];
    let is_uncle = |elder: usize, child: usize| {
        let kin = [Some(elder), spouse(elder)].into_iter().flatten();
        !is_parent(elder, child)
            && kin
                .into_iter()
                .any(|kin| (0..PEOPLE).any(|parent| is_parent(parent, child) && are_siblings(kin, parent)))
    };
    let holds = |agent: usize, relation: usize, patient: usize| {
        let ties = [
            is_parent(patient, agent),
            spouse(agent) == Some(patient),
            is_parent(agent, patient),
            are_siblings(agent, patient),
        ];
        patient % 2 == relation % 2
            && [&ties[..], &[is_uncle(patient, agent), is_uncle(agent, patient)]].concat()[relation / 2]
    };
    let case = |(agent, relation): (usize, usize)| {
        let is_answer =
            |patient: usize| patient / PEOPLE == agent / PEOPLE && holds(agent % PEOPLE, relation, patient % PEOPLE);
        let answers: Vec<_> = (0..2 * PEOPLE).map(|patient| f64::from(is_answer(patient))).collect();
        let clamps = [one_hot(2 * PEOPLE, agent), one_hot(RELATIONS.len(), relation)].into_iter().enumerate();
        let events = clamps.map(|(pool, values)| Event::steady(pool, Role::Clamp, values));
        let name = format!("{} of {agent}", RELATIONS[relation]);
        answers
            .contains(&1.0)
            .then(|| Pattern::new(name, events.chain([Event::steady(2, Role::Target, answers)]).collect()))
    };
    let cases = (0..2 * PEOPLE).flat_map(|agent| (0..RELATIONS.len()).map(move |relation| (agent, relation)));
    Dataset::of_patterns(
        &[("agent", 2 * PEOPLE), ("relation", RELATIONS.len()), ("patient", 2 * PEOPLE)],
        cases.filter_map(case),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_family_trees_have_104_cases_of_which_8_have_two_answers() {
        let answers =
            |sample: &super::super::Sample| sample.pattern.as_ref().unwrap().events[2].values.iter().sum::<f64>();
        let counts: Vec<_> = family_trees().train.iter().map(answers).collect();
        assert_eq!((counts.len(), counts.iter().sum::<f64>()), (104, 112.0));
    }
}
